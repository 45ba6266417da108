"""This process's memory. Where the system does not tell, it reads as nothing."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_PR_SET_THP_DISABLE = 41


def return_free_memory() -> None:
    """So that the next loading gets other pages, which may well be quicker or slower ones."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def growth_bytes(action: Callable[[], object]) -> int:
    """How far the resident memory rises above what it was."""
    return_free_memory()
    try:
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    except OSError:
        action()
        return 0
    before = _peak_bytes()
    action()
    return _peak_bytes() - before


@contextmanager
def small_pages() -> Iterator[None]:
    """With huge ones, memory rises in steps of 2 MiB."""
    prctl = getattr(_LIBC, "prctl", lambda *_: None)
    prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_THP_DISABLE, 0, 0, 0, 0)


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
