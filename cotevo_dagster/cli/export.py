"""cotevo export: the train split, as JSON Lines of chat messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from ..errors import CotevoError, InputError
from .terminal import json_option, say, show_json

if TYPE_CHECKING:
    from ..pipeline.workbench import Workbench


@click.command()
@click.argument("experiment")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@json_option
def export(experiment: str, file: Path, as_json: bool) -> None:
    """Write the training set as JSON Lines: sample_id and messages."""
    from ..pipeline.stages import unfinished_shards
    from ..pipeline.workbench import RunOptions
    from .materializing import Materializer
    from .opening import open_experiment

    with open_experiment(experiment, RunOptions()) as bench:
        _refuse_to_overwrite_inputs(bench, file)
        with Materializer(bench) as materializer:
            # So that a sample whose row was since corrected or deleted is left out.
            materializer.refresh_problems()
            materializer.refresh_training_set()
        count = _write(bench, file)
        if unfinished := unfinished_shards(bench):
            say(
                f"Warning: {len(unfinished)} of {len(bench.shards)} shards are unfinished or out of date. "
                f"`cotevo run {experiment}` brings them up to date."
            )
    if as_json and str(file) != "-":
        show_json({"file": str(file), "samples": count})
    else:
        say(f"Wrote {count:,} samples to {file}.")


def _refuse_to_overwrite_inputs(bench: "Workbench", file: Path) -> None:
    from ..pipeline.ingestion import dataset_file

    project, target = bench.project, file.resolve()
    own = [
        project.paths.config,
        project.paths.catalog,
        *(dataset_file(project, name) for name in project.config.datasets),
    ]
    if target in [path.resolve() for path in own] or target.is_relative_to(project.paths.state):
        raise InputError(f"{file} is one of this project's own files.", "Export to another name.")
    if file.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".duckdb", ".gz"):
        raise InputError(f"An export is JSON Lines, not {file.suffix}.", f"Export to {file.with_suffix('.jsonl')}.")


def _write(bench: "Workbench", file: Path) -> int:
    import orjson

    from ..pipeline.training_set import select_train_split
    from ..thinking import join_thinking

    if not any(bench.store.query(f"{select_train_split(bench)} LIMIT 1")):
        raise CotevoError(
            f"{bench.name} has no samples to export.",
            f"Run `cotevo run {bench.name}`. If you have, `cotevo status` shows what was lost and why.",
        )
    count = 0
    try:
        with _opened(file) as lines:
            for row in bench.store.query(select_train_split(bench)):
                reply = join_thinking(row["reasoning"], row["response"])
                messages = [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": reply}]
                lines.write(orjson.dumps({"sample_id": row["sample_id"], "messages": messages}) + b"\n")
                count += 1
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CotevoError(f"{file} cannot be written: {error.strerror}.", "Choose another place.") from error
    return count


@contextmanager
def _opened(file: Path) -> Iterator[IO[bytes]]:
    """A plain file is replaced whole or not at all. A link, a pipe or a device is written to, never replaced."""
    from ..warehouse.files import atomically

    if str(file) == "-" or file.is_symlink() or (file.exists() and not file.is_file()):
        with click.open_file(file, "wb") as stream:
            yield stream
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        with atomically(file) as draft, draft.open("wb") as stream:
            yield stream
