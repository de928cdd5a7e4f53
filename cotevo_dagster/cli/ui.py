"""cotevo ui: Dagster's UI and daemon, on loopback."""

import os
import signal
import socket
import sys
from pathlib import Path

import click

from ..errors import InputError
from .terminal import say

_HOST = "127.0.0.1"
# `dg dev` starts the same processes, but is another package to install.
_SUPERSEDED = "ignore:Function `dev_command` is superseded"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def ui(port: int) -> None:
    """Open Dagster's UI and daemon for this project."""
    from ..assets import definitions
    from ..assets.instance import open_instance
    from ..assets.shards import add_all_shards
    from ..config.loading import load_project

    project = load_project(Path())
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}.", "Choose another with --port."
        ) from None
    with open_instance(project.paths) as instance:
        # Before the first click, so that "Materialize all" has partitions to run.
        for fault in add_all_shards(project, instance):
            say(f"Warning: {fault}")
    say(f"Starting Dagster at http://{_HOST}:{port}/asset-groups. Ctrl-C stops it.")
    environment = os.environ | {
        "DAGSTER_HOME": str(project.paths.dagster_home),
        "COTEVO_PROJECT": str(project.paths.root),
    }
    dev = [
        "dev",
        "--module-name",
        definitions.__name__,
        "--host",
        _HOST,
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    # A script's background jobs ignore SIGINT, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-W", _SUPERSEDED, "-m", "dagster", *dev], environment)
