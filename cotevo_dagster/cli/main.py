"""The `cotevo` command. Commands import what they need when they run, so that --help is quick."""

import errno
import sys
from typing import Any

import click

from ..errors import CotevoError
from .audit import audit
from .demo import demo
from .export import export
from .init import init
from .plan import plan
from .run import run
from .score import score
from .sql import sql
from .status import status
from .terminal import say
from .ui import ui


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except CotevoError as error:
            say(f"Error: {error}")
            sys.exit(error.exit_status)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
                raise
            say(f"Error: {error}\nCheck that the project's folder is writable and its disk has room, then try again.")
            sys.exit(1)
        except KeyboardInterrupt:
            say("\nInterrupted. Every reply so far is kept: run the same command to go on.")
            sys.exit(1)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, commands=[demo, init, plan, run, ui, status, audit, sql, export, score])
@click.version_option(package_name="cotevo")
def main() -> None:
    """Evolve fine-tuning data with LLM teachers, train a student on it, and audit every sample.

    Commands act on the project in the current folder. Exit status: 0 done, 1 failed or stopped short,
    2 bad config or input.
    """
