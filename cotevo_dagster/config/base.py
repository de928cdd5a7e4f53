"""What all tables of cotevo.toml share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# Names become folders, asset keys and partition keys.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=64)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
