"""Errors that users see. Each pairs a cause with a remedy."""


class CotevoError(Exception):
    """The work failed or stopped short."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class InputError(CotevoError):
    """The config, a data file or an argument is wrong."""

    exit_status = 2
