"""Noticing a prompt that a server would cut, or has cut, without saying so. No tokenizer is at hand."""

from ..chat import ChatRequest, Reply

_USUAL_BYTES_PER_TOKEN = 4
_MOST_BYTES_PER_TOKEN = 8
# Ollama cuts a long prompt to half the window, plus half of the four or five tokens it keeps at the start.
_ABOVE_HALF = (2, 3)


def prompt_bytes(request: ChatRequest) -> int:
    """Runs of white space count once, since tokenizers pack them."""
    text = " ".join([*(message["content"] for message in request.messages), request.prefix or ""])
    return len(" ".join(text.split()).encode(errors="replace"))


def cannot_fit(size: int, window: int) -> bool:
    return size >= window * _USUAL_BYTES_PER_TOKEN


def was_cut(size: int, window: int, reply: Reply) -> bool:
    """Whether the usage shows that the model lost sight of part of the prompt."""
    read = reply.prompt_tokens
    if not read:
        return False
    if read + (reply.completion_tokens or 0) > window:
        return True
    # A token is at least a byte, so a prompt of fewer bytes than the window was not cut.
    return size > window and (read * _MOST_BYTES_PER_TOKEN < size or read - window // 2 in _ABOVE_HALF)
