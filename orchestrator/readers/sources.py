"""Finding what can be read at and below the paths that a user gives."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.errors import UsageError
from orchestrator.readers.document import Document
from orchestrator.readers.foreign import (
    EXPECTED,
    SYSTEM_STATE,
    ForeignFile,
    NoResultsError,
    foreign_source,
    naming,
    read_file,
    read_system_state,
)
from orchestrator.readers.merge import merge
from orchestrator.readers.own_result import is_own_result, read_own_result

OnSkip = Callable[[str], None]

_MLFLOW_COPIES = ("mlartifacts", "mlruns")


def read_sources(paths: Sequence[Path], on_skip: OnSkip) -> list[Source]:
    """One source per path. `on_skip` gets a line about whatever is passed over."""
    return [merge(read_parts([path], on_skip), path) for path in paths]


def read_parts(paths: Sequence[Path], on_skip: OnSkip) -> list[Source]:
    """One source for each stored run that is found, then one for all foreign files together."""
    found = _Found(on_skip)
    for path in paths:
        found.add(path)
    if not found.files:
        return found.runs
    name = paths[0].resolve().name if len(paths) == 1 else f"{len(found.files)} files"
    return [*found.runs, foreign_source(paths[0], name, found.files, found.states.values())]


def find_stored(root: Path) -> list[Path]:
    """This program's own directories below `root`, which need not exist."""
    return [path for path in _walk(root, lambda _: None) if path.is_dir()]


@dataclass
class _Found:
    on_skip: OnSkip
    runs: list[Source] = field(default_factory=list)
    files: list[ForeignFile] = field(default_factory=list)
    states: dict[Path, dict[str, Any]] = field(default_factory=dict)
    _seen: set[Path] = field(default_factory=set)

    def add(self, path: Path) -> None:
        if not path.exists():
            raise UsageError(f"{path} does not exist. {EXPECTED}")
        if path.name in ("manifest.json", "jobs.jsonl", "result.json") and is_stored(path.parent):
            path = path.parent
        if not self._is_new(path):
            return
        if is_stored(path):
            self.runs.append(read_stored(path))
        elif path.is_dir():
            self._add_directory(path)
        else:
            try:
                self._add_file(path, is_named=True)
            except NoResultsError as error:
                raise UsageError(f"{error} {EXPECTED}") from None
            if path.name == "summary.json" and (state := path.with_name(SYSTEM_STATE)).is_file():
                self.states[state] = read_system_state(state)

    def _add_directory(self, directory: Path) -> None:
        before = len(self.runs) + len(self.files)
        has_repeats = False
        for path in _walk(directory, self.on_skip):
            try:
                if not self._is_new(path):
                    has_repeats = True
                elif path.is_dir():
                    self.runs.append(read_stored(path))
                elif path.name == SYSTEM_STATE:
                    self.states[path] = read_system_state(path)
                else:
                    self._add_file(path, is_named=False)
            except UsageError as error:
                self.on_skip(f"skipped {error}")
        if len(self.runs) + len(self.files) == before and not has_repeats:
            raise UsageError(f"{directory} holds no results. {EXPECTED}")

    def _add_file(self, path: Path, *, is_named: bool) -> None:
        with naming(path):
            document = Document.load(path)
            if not is_own_result(document):
                self.files.append(read_file(document))
                for line in self.files[-1].reading.skipped:
                    self.on_skip(f"skipped part of {path}: {line}")
            elif is_named or path.name == "result.json":
                self.runs.append(read_own_result(document))
            else:  # as a rule, a report on the files around it
                raise UsageError("is a report of this program. Give it by name to read it.")

    def _is_new(self, path: Path) -> bool:
        """Overlapping paths name a file twice, and it is still one measurement."""
        count = len(self._seen)
        self._seen.add(path.absolute())
        return len(self._seen) > count


def _walk(directory: Path, on_skip: OnSkip) -> Iterator[Path]:
    """Files and stored runs, by name. Hidden ones, and MLflow's copies, are left out."""
    try:
        with os.scandir(directory) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        on_skip(f"skipped {directory}: {error.strerror}.")
        return
    for entry in entries:
        path = directory / entry.name
        if entry.name.startswith(".") or entry.name in _MLFLOW_COPIES:
            continue
        try:
            is_readable = entry.is_file() or (entry.is_dir() and is_stored(path))
        except OSError as error:  # a link to itself, or through a file
            on_skip(f"skipped {path}: {error.strerror}.")
            continue
        if is_readable:
            yield path
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(path, on_skip)
        else:
            on_skip(f"skipped {path}: is not a plain file or directory.")
