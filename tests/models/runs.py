"""Other runs of the same project, as real processes."""

import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager

_PROLOGUE = """
import asyncio, sys, time
from pathlib import Path
from cotevo_dagster.models.coordinator import Coordinator
{imports}
folder, name = Path(sys.argv[1]), sys.argv[2]
path = folder / "coordinator.db"

def say(line):
    print(line, flush=True)

def log(line):
    with (folder / "log").open("a") as file:
        file.write(f"{{line}}\\n")

say("ready")
sys.stdin.readline()
"""


@contextmanager
def runs(folder, script, count=1, imports=""):
    """Starts `script` in each process at the same moment, and kills those that are left at the end."""
    source = _PROLOGUE.format(imports=imports) + textwrap.dedent(script)
    with ExitStack() as stack:
        processes = []
        for number in range(count):
            command = [sys.executable, "-c", source, str(folder), str(number)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        for process in processes:
            hear(process, "ready")
        for process in processes:
            print(file=process.stdin, flush=True)
        yield processes


def hear(process, line):
    assert process.stdout.readline().strip() == line


def run_together(folder, script, count, imports=""):
    """Returns the words of each line that the runs logged, in order."""
    with runs(folder, script, count, imports) as processes:
        assert [process.wait() for process in processes] == [0] * count
    return [line.split() for line in (folder / "log").read_text().splitlines()]
