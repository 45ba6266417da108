"""A result together with where it came from: what reports, `compare` and MLflow work on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from orchestrator.analysis.result import Result
from orchestrator.analysis.tally import Tally
from orchestrator.journal.records import Job, Manifest
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.vocabulary import Params


@dataclass(frozen=True)
class StoredRun:
    directory: RunDirectory
    manifest: Manifest
    tally: Tally
    result: Result
    is_finished: bool
    """False while it runs, and if it was stopped short."""
    swept: Params = field(default_factory=dict)
    """In a multirun: what was added to its cases, to tell them from another job's."""

    def jobs(self) -> Iterator[Job]:
        """Those behind the result, in execution order."""
        return self._with_swept(self.tally.counted(self.directory.read_jobs()))

    def all_jobs(self) -> Iterator[Job]:
        """Also those of broken blocks and earlier hosts, up to where the result was made."""
        jobs = islice(self.directory.read_jobs(), self.tally.job_count)
        return self._with_swept(map(self.tally.vetted, jobs))

    def _with_swept(self, jobs: Iterator[Job]) -> Iterator[Job]:
        for job in jobs:
            yield job.model_copy(update={"case": job.case | self.swept}) if self.swept else job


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
    systems: tuple[dict[str, Any], ...] = ()
    """Those of the parts that it was merged from; `system` has only what they share."""
    job_configs: tuple[dict[str, Any], ...] = ()
    """Of a multirun's jobs, started or not. `config` is the first."""
