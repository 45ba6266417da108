"""A result together with where it came from: what reports, `compare` and MLflow work on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.analysis.result import Result
from orchestrator.journal.records import Job, Manifest
from orchestrator.journal.run_directory import RunDirectory


@dataclass(frozen=True)
class StoredRun:
    directory: RunDirectory
    manifest: Manifest
    result: Result
    is_finished: bool
    """False while it runs, and if it was stopped short."""

    def jobs(self) -> Iterator[Job]:
        return self.directory.read_jobs()


@dataclass(frozen=True)
class Source:
    id: str
    """The same whenever and from wherever the same results are read."""
    path: Path
    result: Result
    system: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    runs: tuple[StoredRun, ...] = ()
    """One for a run directory, one per job for a multirun, none for foreign files."""
    is_finished: bool = True
