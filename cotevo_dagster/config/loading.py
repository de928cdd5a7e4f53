"""Reading cotevo.toml, and saying what is wrong with it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..errors import InputError
from .experiments import ExperimentConfig
from .paths import ProjectPaths
from .project import ProjectConfig, suggest


@dataclass(frozen=True)
class Project:
    paths: ProjectPaths
    config: ProjectConfig

    def experiment(self, name: str) -> ExperimentConfig:
        if name not in self.config.experiments:
            raise InputError(f"cotevo.toml has no [experiments.{name}].", suggest(name, self.config.experiments))
        return self.config.experiments[name]


def find_project(root: Path) -> ProjectPaths:
    paths = ProjectPaths(root.resolve())
    if not paths.config.is_file():
        raise InputError(
            f"There is no cotevo.toml in {paths.root}.",
            "Go to your project's folder, or start one with `cotevo init`.",
        )
    return paths


def load_project(root: Path) -> Project:
    paths = find_project(root)
    try:
        tables = tomllib.loads(paths.config.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("cotevo.toml is not UTF-8 text.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"cotevo.toml is not valid TOML: {error}.",
            "Fix that line. Text needs straight quotes, and a Windows path needs 'single' ones.",
        ) from None
    try:
        return Project(paths, ProjectConfig.model_validate(tables))
    except ValidationError as error:
        # Values are never echoed, nor the error chained: one might be a key.
        faults = "\n  ".join(_describe(fault) for fault in error.errors())
        raise InputError(f"cotevo.toml cannot be used:\n  {faults}", "Fix it and run the command again.") from None


def _describe(fault: ErrorDetails) -> str:
    location = [part for part in fault["loc"] if part != "[key]"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    match fault["type"]:
        case "extra_forbidden" if len(location) == 3 and isinstance(fault["input"], dict) and _is_dotted(location):
            table, start, end = location
            return f'{key} is not a setting. A name with a dot needs quotes: [{table}."{start}.{end}"].'
        case "extra_forbidden":
            return f"{key} is not a setting. {suggest(str(location[-1]), _keys_of(location[:-1]))}"
        case "missing":
            return f"{key} is missing. Add it."
        case "string_pattern_mismatch":
            return f"{key} must be the name of a table, made of letters, digits, '_', '-' and '.'."
        case "tuple_type":
            return f"{key} should be a list, in [square brackets]."
        case "model_type" | "dict_type":
            return f"{key} should be a table, such as [{key}] or {{ key = value }}."
        case "value_error":
            return f"{key} {fault['ctx']['error']}".strip()
        case _:
            return f"{key}: {fault['msg']}."


def _is_dotted(location: list[int | str]) -> bool:
    """As in [models.gpt-4.1], which TOML reads as a table inside a table."""
    return str(location[-1])[:1].isdigit()


def _keys_of(table: list[int | str]) -> list[str]:
    schema = ProjectConfig.model_json_schema()

    def resolve(node: dict[str, Any]) -> Any:
        node = node.get("anyOf", [node])[0]
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = schema
    for part in table:
        if "patternProperties" in node:
            node = resolve(next(iter(node["patternProperties"].values())))
        else:
            node = resolve(node["items"] if isinstance(part, int) else node["properties"][part])
    return list(node["properties"])
