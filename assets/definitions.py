"""The code location: the project in COTEVO_PROJECT, or else in the current folder."""

import os
from pathlib import Path

import dagster as dg

from ..config.loading import load_project
from .graph import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(load_project(Path(os.environ.get("COTEVO_PROJECT", "."))))
