"""Telling a program that is replaced in mid-sweep from one that the sweep's own commands write."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.runners.command.job import Recipe
from orchestrator.runners.command.programs import files_of, is_compound, own_libraries
from orchestrator.runners.files import digest_of
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.runners.watch import Stamp, replaced, stamp_of


@dataclass
class _Cell:
    """One arm on one case."""

    digests: dict[Path, str | None]
    writable: set[Path]
    """Those that its jobs may have a reason to write."""
    always_written: set[Path] | None = None
    """None before its first visit."""


class ProgramWatch:
    """A job may write a program if it is its cell's first, if all the earlier ones did, or if
    another arm has left its own version there.
    """

    def __init__(self, spawner: Spawner) -> None:
        self._spawner = spawner
        self._cells: dict[Hashable, _Cell] = {}
        self._digests: dict[Path, tuple[Stamp, str | None]] = {}
        self._libraries: dict[tuple[Path, Stamp, str | None], list[Path]] = {}
        self._built: set[Path] = set()

    def add(self, key: Hashable, recipe: Recipe) -> list[Path]:
        """Returns the programs and libraries that its jobs have no reason to write."""
        cell = self._cells[key] = self._cell(recipe)
        return [path for path, own in cell.digests.items() if own and path not in cell.writable]

    def forget(self) -> None:
        """After something that may have built any program."""
        self._cells.clear()

    def visit(self, key: Hashable, recipe: Recipe, job: Callable[[], Outcome]) -> Outcome:
        """Raises StoppedShortError."""
        if key not in self._cells:
            self.add(key, recipe)
        cell = self._cells[key]
        stamps = {path: stamp_of(path) for path in cell.writable}
        foreign = {path for path in cell.writable if self._digest(path) != cell.digests[path]}
        outcome = job()
        written = {path for path, stamp in stamps.items() if stamp_of(path) != stamp}
        if cell.always_written is None:
            self._built |= written
            now = self._cell(recipe)
            cell.always_written = written | (now.digests.keys() - cell.digests.keys())
            kept = {path: old for path, old in cell.digests.items() if path not in self._built}
            cell.digests, cell.writable = now.digests | kept, now.writable
        elif outcome.status == "ok":  # or it may have failed before it could write
            cell.always_written &= written
        own = cell.always_written | (written & foreign)
        for path, old in cell.digests.items():
            if (new := self._digest(path)) != old and path not in own:
                raise replaced(path)
            cell.digests[path] = new
        return outcome

    def _cell(self, recipe: Recipe) -> _Cell:
        files = files_of(recipe.argv, recipe.env, recipe.cwd)
        for path in [path for path, is_run in files.items() if is_run]:
            key = path, stamp_of(path), recipe.env.get("LD_LIBRARY_PATH")
            if key not in self._libraries:
                self._libraries[key] = own_libraries(path, recipe.env, recipe.cwd, self._spawner)
            files |= dict.fromkeys(self._libraries[key], True)
        may_build = bool(recipe.hooks or recipe.setup_hooks) or is_compound(recipe.argv)
        writable = {path for path, is_run in files.items() if may_build or not is_run}
        return _Cell({path: self._digest(path) for path in files}, writable)

    def _digest(self, path: Path) -> str | None:
        stamp = stamp_of(path)
        if path not in self._digests or self._digests[path][0] != stamp:
            try:
                self._digests[path] = stamp, digest_of([path])
            except OSError:
                self._digests[path] = stamp, None
        return self._digests[path][1]
