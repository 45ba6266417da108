"""Checkouts and their builds, shared by all of a user's sweeps.

Every path has the same length, since a program's speed can depend on the length of its own.
A build is made in place, as it may hold absolute paths, and counts once it is marked as whole.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

KEY_LENGTH = 16


def cache_root() -> Path:
    return user_cache_path("orchestrator").resolve() / "revisions"


def changes_folder() -> Path:
    """Of the archives of uncommitted changes."""
    return cache_root() / "changes"


@dataclass(frozen=True)
class Entry:
    path: Path

    @classmethod
    def of(cls, *what_makes_it: str | None) -> Self:
        key = hashlib.sha256(json.dumps(what_makes_it).encode()).hexdigest()[:KEY_LENGTH]
        return cls(cache_root() / "builds" / key)

    @classmethod
    def all(cls) -> list[Self]:
        return [cls(path) for path in sorted((cache_root() / "builds").glob("*")) if path.is_dir()]

    @property
    def tree(self) -> Path:
        return self.path / "tree"

    @property
    def log(self) -> Path:
        return self.path / "build.log"

    @property
    def is_built(self) -> bool:
        return (self.path / "built").exists() and self.tree.is_dir()

    @property
    def about(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.path / "about.json").read_bytes()))
        return {}

    def start_afresh(self, about: Mapping[str, Any]) -> None:
        self._delete()
        self.path.mkdir(parents=True)
        (self.path / "about.json").write_text(json.dumps(about))

    def mark_built(self) -> None:
        (self.path / "built").touch()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Any number may use it, and nobody can remove it meanwhile."""
        with self._lock("use", shared=True, on_waiting=lambda: None):
            try:
                yield
            finally:
                with suppress(OSError):
                    os.utime(self.path)

    @contextmanager
    def as_only_builder(self, on_waiting: Callable[[], None]) -> Iterator[None]:
        with self._lock("build", shared=False, on_waiting=on_waiting):
            yield

    def is_in_use(self) -> bool:
        with suppress(BlockingIOError), self._lock("use", shared=False):
            return False
        return True

    def remove(self) -> bool:
        """False if it is in use."""
        with suppress(BlockingIOError), self._lock("use", shared=False):
            self._delete()
            return True
        return False

    def _delete(self) -> None:
        (self.path / "built").unlink(missing_ok=True)  # first, since the rest can be cut short
        for folder, children, _ in os.walk(self.path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink():
                    child.chmod(stat.S_IRWXU)  # Go and Bazel leave folders that are read-only
        if self.path.exists():
            shutil.rmtree(self.path)

    @contextmanager
    def _lock(
        self, purpose: str, shared: bool, on_waiting: Callable[[], None] | None = None
    ) -> Iterator[None]:
        """Without `on_waiting` it raises BlockingIOError. A lock dies with its holder."""
        import fcntl  # not at the top, since reading a run works on Windows too

        # Never deleted: two processes could then hold different files of one name.
        path = self.path.parents[1] / "locks" / f"{self.path.name}.{purpose}"
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        with path.open("a+") as file:
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                if on_waiting is None:
                    raise
                on_waiting()
                fcntl.flock(file, mode)
            yield
