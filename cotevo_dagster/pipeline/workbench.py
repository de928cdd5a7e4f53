"""One experiment, opened: its settings, the store, the journal and the coordinator."""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
from tqdm import tqdm

from ..config.experiments import ExperimentConfig
from ..config.loading import Project
from ..models.backends import Backends
from ..models.billing import total_charge
from ..models.breaker import Breaker
from ..models.budget import Budget, Cap, Spend
from ..models.coordinator import Coordinator, Ledger
from ..models.dispatcher import Dispatcher
from ..models.gateway import Gateway
from ..models.journal import Journal
from ..progress import Progress
from ..tasks.base import Task
from ..tasks.catalog import load_task
from ..warehouse.store import WHOLE, Partition, Revision, Store
from ..warehouse.tables import Table
from ..warehouse.views import write_catalog
from .ingestion import ingest

_WHOLE_PROJECT = ""


@dataclass(frozen=True)
class RunOptions:
    limit: int | None = None
    """A trial: pay for this many problems only."""
    yes: bool = False
    """Go on even if a changed setting means paying for much work again."""


@dataclass
class Workbench:
    project: Project
    name: str
    settings: ExperimentConfig
    options: RunOptions
    task: Task
    store: Store
    journal: Journal
    coordinator: Coordinator
    log: Callable[[str], None]

    @cached_property
    def source(self) -> Revision:
        """The dataset's file as it was when this work began."""
        with self.claim(f"dataset {self.settings.dataset}"):
            return ingest(self.project, self.settings.dataset, self.task, self.store)

    @property
    def shards(self) -> list[str]:
        return list(self.source.facts["shards"])

    def partition(self, table: Table, key: str = WHOLE, stage: str = "") -> Partition:
        return Partition(table, self.settings.dataset if table.scope == "datasets" else self.name, key, stage)

    def claim(self, what: str) -> AbstractContextManager[None]:
        return self.coordinator.claim(what, lambda: self.tell(f"Waiting for another run, which has {what}."))

    def claim_shard(self, shard: str) -> AbstractContextManager[None]:
        return self.claim(f"shard {shard} of {self.name}")

    def claim_hardware(self, models: list[str]) -> AbstractContextManager[None]:
        """Two runs with chat models in process would only fight over memory. Take this after other claims."""
        in_process = any(not self.project.config.models[model].endpoint for model in models)
        return self.claim("the in-process models") if in_process else nullcontext()

    @contextmanager
    def claim_teachers(self, part: str) -> Iterator[None]:
        """Experiments that would ask one thinker the same things take turns, so that the second replays the first."""
        models = self.project.config.models
        with ExitStack() as claims:
            for name in sorted({models[thinker.model].name for thinker in self.settings.thinkers}):
                claims.enter_context(self.claim(f"{name} on {part} of {self.settings.dataset}"))
            claims.enter_context(self.claim_hardware(self.settings.chat_teachers))
            yield

    def progress(self, label: str, total: int, unit: str) -> Progress:
        self._show_in_status(f"{label}: 0/{total} {unit}s")
        return Progress(label, total, unit, self.announce)

    def tell(self, message: str) -> None:
        """For whoever is watching, in the terminal or in Dagster."""
        self.log(message)
        tqdm.write(message, file=sys.stderr)

    def announce(self, line: str) -> None:
        self.log(line)
        self._show_in_status(line)

    def _show_in_status(self, line: str) -> None:
        """The coordinator forgets it when this run ends or dies."""

        def hold(ledger: Ledger) -> None:
            ledger.mine = line

        self.coordinator.update(f"activity/{self.name}", hold, holder=self.store.run_id or str(os.getpid()))

    def refresh_catalog(self) -> None:
        with self.claim("the catalog"):
            write_catalog(self.project.paths)

    @property
    def caps(self) -> list[Cap]:
        """Those that are set."""
        tables = [
            (self.name, f"experiments.{self.name}", self.settings),
            (_WHOLE_PROJECT, "budget", self.project.config.budget),
        ]
        return [
            Cap(scope, table, caps.max_cost, caps.max_tokens)
            for scope, table, caps in tables
            if caps.max_cost is not None or caps.max_tokens is not None
        ]

    def spent(self, scope: str) -> Spend:
        totals = (total for total in self.journal.index.totals() if scope in (_WHOLE_PROJECT, total.experiment))
        return total_charge(totals, self.project.config.models)

    @asynccontextmanager
    async def gateway(
        self,
        preflight: Callable[[Backends], Awaitable[None]],
        breaker: Breaker | None = None,
        adapter: Path | None = None,
    ) -> AsyncIterator[Gateway]:
        budget = Budget(self.coordinator, self.caps, self.spent)
        dispatcher = Dispatcher(
            self.project, self.name, self.store.run_id, self.journal, self.coordinator, budget, breaker
        )
        async with Backends(self.project, adapter) as backends:
            yield Gateway(self.project, self.journal, backends, dispatcher, lambda: preflight(backends))


@contextmanager
def open_workbench(
    project: Project,
    name: str,
    db: duckdb.DuckDBPyConnection,
    options: RunOptions,
    log: Callable[[str], None] = lambda _: None,
    run_id: str | None = None,
) -> Iterator[Workbench]:
    settings = project.experiment(name)
    store = Store(project.paths, db, run_id)
    with (
        closing(load_task(project.config.datasets[settings.dataset].task)) as task,
        Coordinator(project.paths.coordinator) as coordinator,
        Journal(project.paths) as journal,
    ):
        yield Workbench(project, name, settings, options, task, store, journal, coordinator, log)
