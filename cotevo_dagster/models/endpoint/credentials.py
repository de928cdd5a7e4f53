"""An endpoint's key and headers: reading them, and keeping them out of everything that comes back."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import replace

from ...config.models import EndpointConfig
from ...errors import InputError
from ..chat import Reply

HIDDEN = "[hidden]"
_LONGEST_DETAIL = 600
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|session", re.IGNORECASE)
_MASK = re.compile(r"[*•…]+|\.{2,}|[xX]{3,}")
_WORD = re.compile(r"[\w*•….+/-]+")
# A run of this many of a secret's characters is no coincidence.
_FRAGMENT = 10


def read_headers(endpoint: str, config: EndpointConfig) -> dict[str, str]:
    """The configured headers, with the key if there is one, by lower-case name."""
    headers = {name.lower(): value.strip() for name, value in config.headers.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not _sendable(value):
            raise InputError(
                f"A header of [endpoints.{endpoint}] holds a character that HTTP does not allow.",
                "Keep names to letters, digits and hyphens, and values to one line of ASCII.",
            )
    if variable := config.api_key_env:
        key = os.environ.get(variable, "").strip()
        if not key:
            raise InputError(
                f"{variable}, the key of endpoint {endpoint}, is unset or empty.",
                f"Export {variable}, or remove api_key_env from [endpoints.{endpoint}] if it needs no key.",
            )
        if not _sendable(key):
            raise InputError(
                f"{variable}, the key of endpoint {endpoint}, holds a line break or a non-ASCII character.",
                "Copy the key again, and export it alone.",
            )
        headers["authorization"] = f"Bearer {key}"
    return headers


class Redactor(logging.Filter):
    """Hides header values. In errors it errs towards hiding; in a model's text, towards leaving be."""

    def __init__(self, headers: dict[str, str]) -> None:
        super().__init__()
        self._secrets: set[str] = set()
        ordinary: set[str] = set()
        for name, value in headers.items():
            credential = bool(_CREDENTIAL_NAME.search(name))
            bare = re.sub(r"^(Bearer|Basic|Token) +", "", value, flags=re.IGNORECASE)
            if _is_no_ordinary_word(bare, credential):
                self._secrets.add(bare)
            elif len(bare) >= (4 if credential else 8):
                ordinary.add(bare)
        whole = [re.escape(secret) for secret in sorted(self._secrets, key=len, reverse=True)]
        masked = [
            rf"{re.escape(secret[:3])}[\w-]{{0,20}}(?>{_MASK.pattern})[\w-]{{0,20}}{re.escape(secret[-3:])}"
            for secret in self._secrets
        ]
        self._in_text = _any_of([*whole, *masked])
        self._in_errors = _any_of(rf"(?<!\w){re.escape(value)}(?!\w)" for value in ordinary)

    def clean(self, reply: Reply) -> Reply:
        return replace(
            reply,
            content=self._clean_text(reply.content),
            reasoning=self._clean_text(reply.reasoning),
            reported_model=reply.reported_model and self._clean_text(reply.reported_model),
            detail=reply.detail and self.clean_error(reply.detail),
        )

    def clean_error(self, text: str) -> str:
        """One short line. It is shortened last, so that no secret escapes by being cut in two."""
        text = self._clean_text(text)
        if self._in_errors:
            text = self._in_errors.sub(HIDDEN, text)
        text = _WORD.sub(lambda word: HIDDEN if self._shows_part(word[0]) else word[0], text)
        text = " ".join(text.split())
        return text if len(text) <= _LONGEST_DETAIL else text[:_LONGEST_DETAIL] + "…"

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.clean_error(record.getMessage()), None
        return True

    def _clean_text(self, text: str) -> str:
        return self._in_text.sub(HIDDEN, text) if self._in_text else text

    def _shows_part(self, word: str) -> bool:
        pieces = [piece.rstrip(".") for piece in _MASK.split(word)]
        ends = [piece for piece in pieces if len(piece) >= 2] if len(pieces) > 1 else []
        return any(
            secret[-4:] in pieces
            or any(secret.startswith(end) or secret.endswith(end) for end in ends)
            or any(word[at : at + _FRAGMENT] in secret for at in range(len(word) - _FRAGMENT + 1))
            for secret in self._secrets
        )


def _is_no_ordinary_word(value: str, credential: bool) -> bool:
    """False for what a model might well write itself, such as the dummy key EMPTY or a project's title."""
    mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    if credential:
        return len(value) >= (8 if mixed else 12)
    return " " not in value and len(value) >= (16 if mixed else 24)


def _any_of(patterns: Iterable[str]) -> re.Pattern[str] | None:
    joined = "|".join(patterns)
    return re.compile(joined) if joined else None


def _sendable(value: str) -> bool:
    return value.isascii() and value.isprintable()
