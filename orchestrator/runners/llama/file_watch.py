"""Noticing a build or a model that is replaced in mid-sweep."""

from collections.abc import Callable, Iterable
from pathlib import Path

from orchestrator.runners.llama.build import Build
from orchestrator.runners.llama.fetch import fingerprint
from orchestrator.runners.llama.models import shard_names
from orchestrator.runners.llama.rows import Row
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.watch import Stamp, replaced, stamp_of
from orchestrator.vocabulary import Params


class FileWatch:
    """Hashes again only what has been touched."""

    def __init__(self, inspect: Callable[[LlamaBackend], Build]) -> None:
        self._inspect = inspect
        self._known: dict[str | Path, tuple[dict[Path, Stamp], Params]] = {}
        """By an arm's name, or a model's path."""
        self._commits: dict[str, object] = {}

    def add_build(self, arm: str, build: Build) -> None:
        self._add(arm, build.files, build.facts)

    def add_model(self, path: Path) -> None:
        self._add(path, map(Path, shard_names(str(path))), fingerprint(path))

    def after_job(self, arm: str, backend: LlamaBackend, model: Path, rows: Iterable[Row]) -> None:
        """Raises StoppedShortError."""
        if backend.prepare and arm not in self._commits:  # it may have put the build in place
            self.add_build(arm, self._inspect(backend))
        self._check(arm, lambda: self._inspect(backend).facts)
        self._check(model, lambda: fingerprint(model))
        # All that shows of a build whose files are on another host.
        for commit in (row.get("build_commit") for row in rows):
            if self._commits.setdefault(arm, commit) != commit:
                raise replaced(backend.binary)

    def _add(self, key: str | Path, files: Iterable[Path], facts: Params) -> None:
        self._known[key] = {path: stamp_of(path) for path in files}, facts

    def _check(self, key: str | Path, read_facts: Callable[[], Params]) -> None:
        stamps, facts = self._known[key]
        if touched := [path for path, stamp in stamps.items() if stamp_of(path) != stamp]:
            if read_facts() != facts:
                raise replaced(touched[0])
            self._add(key, stamps, facts)
