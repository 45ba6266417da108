"""One benchmark at a time on each device of this host. A lock dies with its holder."""

import fcntl
import os
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator.system.resources import ALL_GPUS
from orchestrator.system.sources import user_name

_DIRECTORY_VARIABLE = "ORCHESTRATOR_LOCK_DIR"
# Not TMPDIR, which differs between users and between Slurm jobs.
_DEFAULT_DIRECTORY = "/tmp/orchestrator-locks"
# A measured program may be an orchestrator too, and must not wait for the one that measures it.
_INHERITED = "ORCHESTRATOR_LOCKED_BY"


@contextmanager
def hold(resources: Set[str], run: Path, say: Callable[[str], None]) -> Iterator[None]:
    if _INHERITED in os.environ:
        yield
        return
    modes = dict.fromkeys(resources, fcntl.LOCK_EX)
    if any(name.startswith("gpu-") for name in resources):
        modes.setdefault(ALL_GPUS, fcntl.LOCK_SH)
    with ExitStack() as stack:
        for name in sorted(modes):  # one order for everyone, so that no two wait for each other
            descriptor = _open(name)
            stack.callback(os.close, descriptor)
            _lock(descriptor, modes[name], name, say)
            os.ftruncate(descriptor, 0)
            with suppress(OSError):  # a full disk
                os.pwrite(descriptor, f"{user_name()}'s process {os.getpid()}, {run}".encode(), 0)
        os.environ[_INHERITED] = str(os.getpid())
        stack.callback(os.environ.pop, _INHERITED)
        yield


def is_any_held(*, wait: bool = False) -> bool:
    """Whether a benchmark has a device. With `wait`, it answers once that device is free."""
    for path in _directory().glob("*.lock"):
        with suppress(OSError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if wait:
                    fcntl.flock(file, fcntl.LOCK_SH)
                return True
    return False


def _directory() -> Path:
    return Path(os.environ.get(_DIRECTORY_VARIABLE, _DEFAULT_DIRECTORY))


def _open(name: str) -> int:
    """Whoever comes first makes the files, for every user."""
    directory = _directory()
    path = directory / f"{name}.lock"
    mask = os.umask(0)
    try:
        directory.mkdir(0o1777, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(0o666, exist_ok=False)
    finally:
        os.umask(mask)
    return os.open(path, os.O_RDWR | os.O_NOFOLLOW)


def _lock(descriptor: int, mode: int, name: str, say: Callable[[str], None]) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.pread(descriptor, 1000, 0).decode(errors="replace")
        holder = "".join(filter(str.isprintable, holder)) or "another orchestrator"
        say(f"Waiting for the {name}, in use by {holder}")
        fcntl.flock(descriptor, mode)
