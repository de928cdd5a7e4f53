"""cotevo init: a commented project to start from."""

from importlib.resources import files
from pathlib import Path

import click

from ..errors import InputError
from .terminal import say


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--method", type=click.Choice(["cot-evo"]), default="cot-evo", show_default=True)
def init(folder: Path, method: str) -> None:
    """Write a commented project. No file is overwritten."""
    if (folder / "cotevo.toml").exists():
        raise InputError(f"{folder / 'cotevo.toml'} already exists.", "Edit it, or name another folder.")
    written = copy_starter(method, folder)
    say(f"Wrote {', '.join(written)} in {folder}. Name your teacher and data in cotevo.toml, then:")
    say(
        "\n".join(
            [
                *([f"  cd {folder}"] if folder != Path() else []),
                "  cotevo plan main",
                "  cotevo run main --limit 20",
            ]
        )
    )


def copy_starter(name: str, folder: Path) -> list[str]:
    """Copies the starter's files that `folder` lacks, and returns their names."""
    starter = files(__package__) / "starters" / name
    missing = sorted(file.name for file in starter.iterdir() if not (folder / file.name).exists())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in missing:
            (folder / file).write_bytes((starter / file).read_bytes())
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.", "Name another folder.") from error
    return missing
