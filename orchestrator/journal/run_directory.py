"""Reading and writing the files of a run directory."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from orchestrator.errors import UsageError
from orchestrator.journal.records import FORMAT, Job, Manifest

_SYNC_EVERY_S = 1.0


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._synced = time.monotonic()

    def append(self, job: Job) -> None:
        self._file.write(job.model_dump_json(exclude_defaults=True).encode() + b"\n")
        self._file.flush()
        # A hung GPU can take the machine down, and the page cache with it.
        if time.monotonic() - self._synced > _SYNC_EVERY_S:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @property
    def manifest_file(self) -> Path:
        return self.path / "manifest.json"

    @property
    def journal_file(self) -> Path:
        return self.path / "jobs.jsonl"

    @property
    def log_dir(self) -> Path:
        return self.path / "logs"

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        partial.write_text(text, encoding="utf-8")
        partial.replace(target)

    def write_manifest(self, manifest: Manifest) -> None:
        self.write(self.manifest_file.name, manifest.model_dump_json(indent=2) + "\n")

    def read_manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise UsageError(f"{self.path} is not a run directory: it has no manifest.json.")
        try:
            raw = json.loads(self.manifest_file.read_bytes())
            if (
                isinstance(raw, dict)
                and isinstance(raw.get("format"), int)
                and raw["format"] > FORMAT
            ):
                raise UsageError(
                    f"{self.path} has format {raw['format']}, and this release reads up to "
                    f"{FORMAT}. Upgrade orchestrator."
                )
            return Manifest.model_validate(raw)
        except ValueError as error:
            raise UsageError(f"{self.manifest_file} is damaged: {_first_fault(error)}") from None

    @contextmanager
    def open_journal(self) -> Iterator[Journal]:
        with self.journal_file.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield Journal(file)
            os.fsync(file.fileno())

    def is_being_written(self) -> bool:
        """Whether a live process holds the journal open."""
        if not self.journal_file.exists():
            return False
        with self.journal_file.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def read_jobs(self) -> Iterator[Job]:
        """In execution order. A last line that was cut off while being written is left out."""
        if not self.journal_file.exists():
            return
        with self.journal_file.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    if line.strip():
                        yield Job.model_validate_json(line)
                except ValidationError as error:
                    if line.endswith(b"\n"):
                        where = f"{self.journal_file}, line {number}"
                        raise UsageError(f"{where} is damaged: {_first_fault(error)}") from None


def _first_fault(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return " ".join([*map(str, fault["loc"]), fault["msg"]])
