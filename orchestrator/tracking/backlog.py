"""The runs that still lack their plots, or their place in one store. It outlasts any crash."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_state_path

from orchestrator.analysis.stored import is_stored
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.tracking.store import display_uri, sqlite_path

Chore = Literal["draw", "log"]
# A run is noted before it has a manifest, and may build its programs for a long time.
_LONGEST_START_S = 24 * 3600


@dataclass(frozen=True)
class Backlog:
    """A file for each run and chore."""

    uri: str | None
    """None for runs that are not tracked."""

    @property
    def folder(self) -> Path:
        """Beside a database, so that it leaves a container with it."""
        if self.uri and (database := sqlite_path(self.uri)):
            return database.with_name(f".{database.name}.backlog").resolve()
        name = _name_for(display_uri(self.uri or ""))
        return (user_state_path("orchestrator") / "backlog" / name).resolve()

    @property
    def failure_file(self) -> Path:
        """Why the last try failed, for the next command to tell."""
        return self.folder / "failure.txt"

    def add(self, run: Path, chore: Chore) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        RunDirectory(self.folder).write(self._entry(run, chore).name, self._relative(run))

    def remove(self, run: Path, chore: Chore) -> None:
        self._entry(run, chore).unlink(missing_ok=True)

    def due(self, chore: Chore) -> list[Path]:
        """The newest first. It leaves out runs that are being measured, or are gone."""
        runs = {}
        for entry in self.folder.glob(f"*.{chore}"):
            with suppress(FileNotFoundError):  # another process has just done it
                run, noted = (self.folder / entry.read_text()).resolve(), entry.stat().st_mtime
                if is_stored(run):
                    runs[run] = noted
                elif time.time() - noted > _LONGEST_START_S:
                    entry.unlink()
        idle = (run for run in runs if not RunDirectory(run).is_being_written())
        return sorted(idle, key=runs.__getitem__, reverse=True)

    @contextmanager
    def to_itself(self) -> Iterator[None]:
        from filelock import FileLock  # slow to import

        with FileLock(self.folder / "working.lock"):
            yield

    def _entry(self, run: Path, chore: Chore) -> Path:
        return self.folder / f"{_name_for(self._relative(run))}.{chore}"

    def _relative(self, run: Path) -> str:
        return os.path.relpath(run.resolve(), self.folder)


def _name_for(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
