"""What is parsed from replies."""

from functools import cache

from pydantic import BaseModel, Field, create_model

from .fitness import BEST_KNOWLEDGE_SCORE

# Offered to servers that hold decoding to the schema, since small models otherwise list without end.
# A longer list from another server is still read.
_SHORT_LIST = Field(json_schema_extra={"maxItems": 6})


class Facts(BaseModel):
    facts: list[str] = _SHORT_LIST


class Advice(BaseModel):
    advice: list[str] = _SHORT_LIST


class Rating(BaseModel):
    score: int = Field(ge=1, le=BEST_KNOWLEDGE_SCORE)


class Cut(BaseModel):
    first_wrong_step: int


@cache
def cut_among(thoughts: int) -> type[Cut]:
    return create_model("Cut", __base__=Cut, first_wrong_step=(int, Field(ge=1, le=thoughts)))
