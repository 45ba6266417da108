"""Noticing that a program or a model is replaced while it is being measured."""

from pathlib import Path

from orchestrator.errors import StoppedShortError

Stamp = tuple[int, ...]


def stamp_of(path: Path) -> Stamp:
    """Cheap, and different whenever the content may be. Empty for a missing file."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def replaced(name: object) -> StoppedShortError:
    """Raised after a job, which is then not recorded."""
    return StoppedShortError(
        f"{name} has changed since the sweep began, so old and new blocks would measure different "
        "things. Put it back and resume, or start a new sweep."
    )
