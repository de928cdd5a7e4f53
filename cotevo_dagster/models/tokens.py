"""Counting a chain's tokens, the same way whichever model wrote it."""

import re
from collections.abc import Callable
from pathlib import Path

from ..errors import InputError

WORDS = "words"
_WORD_OR_MARK = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\S")


def load_token_counter(tokenizer: str, project_root: Path) -> Callable[[str], int]:
    """`tokenizer` is a folder or a hub name with a tokenizer.json, or WORDS, which needs no download."""
    if tokenizer == WORDS:
        return lambda text: len(_WORD_OR_MARK.findall(text))

    from tokenizers import Tokenizer

    file = project_root / Path(tokenizer).expanduser() / "tokenizer.json"
    try:
        loaded = Tokenizer.from_file(str(file)) if file.parent.is_dir() else Tokenizer.from_pretrained(tokenizer)
    except Exception as error:  # The library raises bare Exceptions.
        raise InputError(
            f"The tokenizer {tokenizer!r} cannot be loaded: {str(error).splitlines()[0]}",
            f'Set the experiment\'s tokenizer to a hub name or folder that has a tokenizer.json, or to "{WORDS}".',
        ) from error
    loaded.no_truncation()
    loaded.no_padding()
    return lambda text: len(loaded.encode(text, add_special_tokens=False))
