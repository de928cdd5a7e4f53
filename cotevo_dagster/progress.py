"""Progress, tokens and time left, on standard error."""

import sys
import time
from collections.abc import Callable
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 15


class Progress:
    """A bar on a terminal. Elsewhere, and for `log`, a line now and then."""

    def __init__(self, label: str, total: int, unit: str, log: Callable[[str], None] | None = None) -> None:
        self._label, self._total, self._unit, self._log = label, total, unit, log
        self._done = 0
        self._note = ""
        self._started = self._last_line = time.monotonic()
        self._bar = tqdm(desc=label, total=total, unit=unit, disable=None, smoothing=0, miniters=0)

    def advance(self, steps: int = 1, note: str | None = None) -> None:
        self._done += steps
        if note is not None:
            self._note = note
            self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(steps)
        if self._done < self._total and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._write_line()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write_line()
        self._bar.close()

    def _write_line(self) -> None:
        self._last_line = time.monotonic()
        line = tqdm.format_meter(
            self._done,
            self._total,
            self._last_line - self._started,
            prefix=self._label,
            unit=self._unit,
            postfix=self._note,
            bar_format="{desc}: {n}/{total} {unit}s, {elapsed} gone, {remaining} left{postfix}",
        )
        if self._log:
            self._log(line)
        if not sys.stderr.isatty():
            print(line, file=sys.stderr, flush=True)
