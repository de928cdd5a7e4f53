"""Replies to messages that a model in this process cannot take."""

from jinja2 import TemplateError

from ..chat import Outcome, Reply

# A template refuses a role or an order of turns; a tokenizer refuses text that is not valid Unicode.
UNRENDERABLE = (TemplateError, TypeError, ValueError)


def unrenderable(error: Exception) -> Reply:
    return Reply(Outcome.BAD_REQUEST, detail=f"The messages could not be rendered: {error}")


def context_overflow(prompt_tokens: int, context: int) -> Reply:
    detail = f"The prompt has {prompt_tokens} tokens, and the model's context is {context}."
    return Reply(Outcome.CONTEXT_OVERFLOW, detail=detail, prompt_tokens=prompt_tokens, completion_tokens=0)
