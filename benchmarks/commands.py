"""Times each command, as a whole process, on a project with a scripted teacher that answers at once.

python -m benchmarks.commands 100 5000
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher


def measure(project, *arguments):
    """Seconds, and CPU seconds."""
    started = time.monotonic()
    process = project.start(*arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"cotevo {' '.join(arguments)} failed")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime


def report(problems):
    with tempfile.TemporaryDirectory() as folder, Loopback(Teacher(right=0.5)) as server:
        project = ProjectFolder(Path(folder), server.url, problems, generations=5)
        project.config["endpoints"]["lab"]["concurrency"] = 64

        def show(label, *arguments):
            server.seen.clear()
            seconds, cpu = measure(project, *arguments)
            calls = len(server.posts)
            per_call = f", {calls:,} calls, {1000 * cpu / calls:.2f} ms CPU a call" if calls else ""
            print(f"{problems:>7,} problems  {label:<16}{seconds:7.2f} s{per_call}", flush=True)

        show("--help", "--help")
        show("plan", "plan", "maths")
        show("run", "run", "maths")
        show("run again", "run", "maths")
        show("status", "status")
        show("audit", "audit", project.value("SELECT arg_max(sample_id, generation) FROM samples"))
        show("sql", "sql", "FROM solved_by_generation")
        show("export", "export", "maths", "set.jsonl")


if __name__ == "__main__":
    for size in sys.argv[1:]:
        report(int(size))
