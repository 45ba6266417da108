"""Listing and removing the cached checkouts and builds."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.revisions.cache import Entry, changes_folder

_SHORTEST_PREFIX = 4
_DAY_S = 24 * 3600
# A sweep keeps them from when it is planned, and may wait in a queue before it builds.
_CHANGES_KEPT_DAYS = 7


def cached_builds() -> list[dict[str, Any]]:
    """The most recently used last."""
    builds = []
    for entry in Entry.all():
        with suppress(FileNotFoundError):  # another process is removing it
            builds.append(_described(entry))
    return sorted(builds, key=lambda build: build["used"])


def remove_builds(
    names: Sequence[str], unused_days: float, say: Callable[[str], None]
) -> list[dict[str, Any]]:
    """Those named by id or by commit, or else all. Returns those that are now gone."""
    builds = cached_builds()
    chosen = (
        {b["id"]: b for name in names for b in _named(name, builds)}.values() if names else builds
    )
    removed = []
    for build in chosen:
        if time.time() - datetime.fromisoformat(build["used"]).timestamp() < unused_days * _DAY_S:
            continue
        if Entry(Path(build["path"]).parent).remove():
            removed.append(build)
        else:
            say(f"Kept {build['id']}, which a sweep is using.")
    needed = {entry.about.get("changes") for entry in Entry.all()}
    oldest = time.time() - max(unused_days, _CHANGES_KEPT_DAYS) * _DAY_S
    for archive in changes_folder().glob("*") if not names else ():
        with suppress(FileNotFoundError):
            if archive.stem not in needed and archive.stat().st_mtime < oldest:
                archive.unlink()
    return removed


def _named(name: str, builds: list[dict[str, Any]]) -> list[dict[str, Any]]:
    found = [b for b in builds if any((b[key] or "").startswith(name) for key in ("id", "commit"))]
    if len(name) < _SHORTEST_PREFIX or not found:
        raise UsageError(
            f"'{name}' is not the start of an id or a commit that `orchestrator cache` lists. Give "
            f"at least {_SHORTEST_PREFIX} characters."
        )
    return found


def _described(entry: Entry) -> dict[str, Any]:
    about = entry.about
    used = datetime.fromtimestamp(entry.path.stat().st_mtime).astimezone()
    state = "in use" if entry.is_in_use() else "ready" if entry.is_built else "failed"
    return {
        "id": entry.path.name,
        **{key: about.get(key) for key in ("repo", "rev", "commit", "changes", "build")},
        "state": state,
        "used": used.isoformat(),
        "bytes": sum(_sizes(entry.path)),
        "path": str(entry.tree),
    }


def _sizes(root: Path) -> Iterator[int]:
    for folder, _, files in os.walk(root):
        for name in files:
            with suppress(OSError):
                yield Path(folder, name).lstat().st_size
