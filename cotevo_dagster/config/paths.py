"""Where a project keeps its state. All of it is inside the project's folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ProjectPaths:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "cotevo.toml"

    @property
    def catalog(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def adapters(self) -> Path:
        return self.root / "adapters"

    @property
    def state(self) -> Path:
        return self.root / ".cotevo"

    @property
    def journal(self) -> Path:
        return self.state / "journal"

    @property
    def journal_index(self) -> Path:
        return self.state / "journal-index.sqlite"

    @property
    def coordinator(self) -> Path:
        return self.state / "coordinator.sqlite"

    @property
    def dagster_home(self) -> Path:
        return self.state / "dagster"
