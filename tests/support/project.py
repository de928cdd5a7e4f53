"""A project in a folder, driven through the real command line."""

import contextlib
import json
import subprocess
import sys

import tomlkit
from click.testing import CliRunner

from cotevo_dagster.cli.main import main
from tests.support.teacher import sums

COTEVO = [sys.executable, "-m", "cotevo_dagster.cli"]


class ProjectFolder:
    def __init__(self, root, url, problems=8, **experiment):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.config = {
            "endpoints": {"lab": {"base_url": url, "concurrency": 8, "retries": 0}},
            "models": {
                name: {"endpoint": "lab", "name": f"org/{name}", "max_tokens": 200, "price": {"input": 1, "output": 2}}
                for name in ("big", "other", "embed")
            },
            "datasets": {"train": {"path": "train.jsonl", "task": "number"}},
            "experiments": {
                "maths": {
                    "method": "cot-evo",
                    "dataset": "train",
                    "thinkers": ["big", {"model": "other", "strategy": "backward"}],
                    "knowledge": "big",
                    "judge": "big",
                    "embedder": "embed",
                    "generations": 2,
                    **experiment,
                }
            },
        }
        self.write_rows(sums(problems) if isinstance(problems, int) else problems)
        self.save()

    @property
    def experiment(self):
        return self.config["experiments"]["maths"]

    def save(self):
        (self.root / "cotevo.toml").write_text(tomlkit.dumps(self.config))

    def write_rows(self, rows, name="train.jsonl"):
        (self.root / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def cotevo(self, *arguments, status=0):
        self.save()
        with contextlib.chdir(self.root):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def run(self, *arguments, status=0):
        return self.cotevo("run", "maths", *arguments, status=status)

    def start(self, *arguments, **options):
        """In a process of its own."""
        self.save()
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen([*COTEVO, *arguments], cwd=self.root, **options)

    def json(self, *arguments):
        return json.loads(self.cotevo(*arguments, "--json").stdout)

    def sql(self, query):
        return self.json("sql", query)

    def column(self, query):
        return [next(iter(row.values())) for row in self.sql(query)]

    def value(self, query):
        (only,) = self.column(query)
        return only

    def samples(self):
        return self.sql("SELECT * FROM samples ORDER BY experiment, problem_id")

    def standing(self):
        return self.json("status")["experiments"][0]
