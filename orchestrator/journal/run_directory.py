"""Reading and writing the files of a run directory."""

import codecs
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import ValidationError

from orchestrator.errors import UsageError
from orchestrator.journal.records import FORMAT, BisectionRecord, Job, Manifest, Multirun, Record

R = TypeVar("R", bound=Record)
Line = TypeVar("Line")
_SYNC_EVERY_S = 1.0
_ELAPSED = re.compile(rb',"elapsed_s":(\d+\.?\d*(?:e-?\d+)?)[,}]')


class Skimmed(NamedTuple):
    """A job that worked and left its block open, of which only the time was read."""

    like: Job
    """An earlier one of the same arm, in the same attempt at the same block."""
    elapsed_s: float


class Journal:
    def __init__(self, file: FileIO) -> None:
        self._file = file
        self._synced = time.monotonic()

    def append(self, job: Job) -> None:
        line = job.model_dump_json(exclude_defaults=True).encode() + b"\n"
        while line:  # a disk that is filling up takes part of it, and refuses the rest
            line = line[self._file.write(line) :]
        # A hung GPU can take the machine down, and the page cache with it.
        if time.monotonic() - self._synced > _SYNC_EVERY_S:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()


@dataclass(frozen=True)
class RunDirectory:
    """Or the directory of a multirun, which holds one of these for each of its jobs."""

    path: Path

    @property
    def manifest_file(self) -> Path:
        return self.path / "manifest.json"

    @property
    def journal_file(self) -> Path:
        return self.path / "jobs.jsonl"

    @property
    def multirun_file(self) -> Path:
        return self.path / "multirun.json"

    @property
    def bisection_file(self) -> Path:
        return self.path / "bisection.json"

    @property
    def bisection(self) -> "RunDirectory | None":
        """The directory of the bisection that this is, or is a step of."""
        places = [self, *[RunDirectory(self.path.parent)] * self.path.name.isdecimal()]
        return next((place for place in places if place.bisection_file.is_file()), None)

    @property
    def error_file(self) -> Path:
        """Why a job of a multirun stopped, since nobody watches its terminal."""
        return self.path / "error.txt"

    @property
    def unlogged_file(self) -> Path:
        """There from the end of the measuring until MLflow has the result."""
        return self.path / ".not-in-mlflow"

    @property
    def log_dir(self) -> Path:
        return self.path / "logs"

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        try:
            with partial.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def read_manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise UsageError(f"{self.path} is not a run directory: it has no manifest.json.")
        return _read_record(Manifest, self.manifest_file)

    def read_multirun(self) -> Multirun:
        return _read_record(Multirun, self.multirun_file)

    def read_bisection(self) -> BisectionRecord:
        return _read_record(BisectionRecord, self.bisection_file)

    @contextmanager
    def open_journal(self) -> Iterator[Journal]:
        import fcntl  # not at the top, since reading a run works on Windows too

        self.path.mkdir(parents=True, exist_ok=True)
        with FileIO(self.journal_file, "a+") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            self._mend_end(file)
            try:
                yield Journal(file)
            finally:
                with suppress(OSError):
                    os.fsync(file.fileno())

    @contextmanager
    def being_bisected(self) -> Iterator[None]:
        """A bisection has no journal of its own to hold."""
        import fcntl

        self.path.mkdir(parents=True, exist_ok=True)
        with self._bisecting_file.open("ab") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                self._bisecting_file.unlink(missing_ok=True)

    @property
    def _bisecting_file(self) -> Path:
        return self.path / ".bisecting"

    def is_being_written(self) -> bool:
        """Whether a live process holds the journal open."""
        held = self._bisecting_file if self._bisecting_file.exists() else self.journal_file
        try:
            import fcntl

            with held.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (OSError, ImportError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def read_jobs(self) -> Iterator[Job]:
        """In execution order. A last line that was torn while being written is left out."""
        return (job for job, _ in self._jobs_and_their_ends(Job.model_validate_json))

    def skim_jobs(self, is_wanted: Callable[[Job], bool]) -> Iterator[Job | Skimmed]:
        """Like `read_jobs`, but several times as quick over the jobs that are not wanted."""
        unwanted: dict[bytes, Job] = {}

        def read(line: bytes) -> Job | Skimmed:
            head, _, rest = line.partition(b',"position":')  # its case, arm, block and attempt
            like = unwanted.get(head)
            is_plain = like and b',"status":"ok",' in rest and b'"closes_block"' not in rest
            if like and is_plain and (elapsed := _ELAPSED.search(rest)):
                return Skimmed(like, float(elapsed[1]))
            job = Job.model_validate_json(line)
            if b'},"arm":' in head and b',"attempt":' in head and not is_wanted(job):
                unwanted[head] = job
            return job

        return (job for job, _ in self._jobs_and_their_ends(read))

    def _jobs_and_their_ends(self, read: Callable[[bytes], Line]) -> Iterator[tuple[Line, int]]:
        if not self.journal_file.exists():
            return
        with self.journal_file.open("rb") as file:
            end = 0
            for number, line in enumerate(file, start=1):
                end += len(line)
                try:
                    if not line.isspace():
                        yield read(line.removeprefix(codecs.BOM_UTF8)), end
                except ValidationError as error:
                    if line.endswith(b"\n") and file.read().strip():
                        where = f"{self.journal_file}, line {number}"
                        raise UsageError(f"{where} is damaged: {_first_fault(error)}") from None
                    return

    def _mend_end(self, file: FileIO) -> None:
        """So that the next job starts on a line of its own."""
        end = max((end for _, end in self._jobs_and_their_ends(Job.model_validate_json)), default=0)
        file.truncate(end)
        if end and os.pread(file.fileno(), 1, end - 1) != b"\n":
            file.write(b"\n")


def _read_record(kind: type[R], path: Path) -> R:
    try:
        raw = json.loads(path.read_bytes())
        if isinstance(raw, dict) and isinstance(raw.get("format"), int) and raw["format"] > FORMAT:
            raise UsageError(
                f"{path.parent} has format {raw['format']}, and this release reads up to {FORMAT}. "
                "Upgrade orchestrator."
            )
        return kind.model_validate(raw)
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {_first_fault(error)}") from None


def _first_fault(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return " ".join([*map(str, fault["loc"]), fault["msg"]])
