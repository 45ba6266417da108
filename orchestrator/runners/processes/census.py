"""What the descendants of this process are doing, from Linux's /proc.

States are counted, and not CPU time: on a busy machine, a program that never waits gets less too.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_GPUS = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg", "/dev/accel/")
# Threads are read one after the other, so work that passes between two can slip through.
_TRIES_TO_FIND_WORK = 3
_LOOKS_BETWEEN_DEVICES = 16


class Status(NamedTuple):
    state: bytes = b""
    parent: int = 0
    group: int = 0

    @property
    def is_running(self) -> bool:
        """Or waiting for nothing but a core."""
        return self.state == b"R"


@dataclass
class Seen:
    looks: int = 0
    waiting: int = 0
    """The looks at which no thread was running."""
    parallel: int = 0
    """Those at which several were."""
    has_other_groups: bool = False
    gpu: str | None = None


def status_of(folder: str) -> Status:
    """Of a process or a thread, which may be gone."""
    with suppress(OSError, ValueError):
        state, parent, group = Path(folder, "stat").read_bytes().rpartition(b")")[2].split()[:3]
        return Status(state, int(parent), int(group))
    return Status()


class Census:
    """Of the processes that start after it."""

    def __init__(self) -> None:
        self.seen = Seen()
        self._known = _numbers_in("/proc")
        self._own: set[int] = set()

    def look(self, group: int) -> None:
        for _ in range(_TRIES_TO_FIND_WORK):
            threads = self._live_threads()
            if running := sum(thread.is_running for thread in threads):
                break
        if not threads:
            return
        seen = self.seen
        if seen.looks % _LOOKS_BETWEEN_DEVICES == 0:
            seen.gpu = seen.gpu or self._open_gpu()
        seen.looks += 1
        seen.waiting += running == 0
        seen.parallel += running > 1
        seen.has_other_groups |= any(thread.group != group for thread in threads)

    def _live_threads(self) -> list[Status]:
        present = _numbers_in("/proc")
        for pid in sorted(present - self._known):
            if (parent := status_of(f"/proc/{pid}").parent) in self._own or parent == os.getpid():
                self._own.add(pid)
        self._known = present
        self._own &= present
        tasks = (f"/proc/{pid}/task" for pid in self._own)
        threads = (status_of(f"{task}/{own}") for task in tasks for own in _numbers_in(task))
        return [thread for thread in threads if thread.group and thread.state not in b"ZX"]

    def _open_gpu(self) -> str | None:
        for folder in (f"/proc/{pid}/fd" for pid in self._own):
            for descriptor in _numbers_in(folder):
                with suppress(OSError):
                    if (file := str(Path(folder, str(descriptor)).readlink())).startswith(_GPUS):
                        return file
        return None


def _numbers_in(folder: str) -> set[int]:
    try:
        return {int(name) for name in os.listdir(folder) if name.isdecimal()}  # noqa: PTH208
    except OSError:
        return set()
