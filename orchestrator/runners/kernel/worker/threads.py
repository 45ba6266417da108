"""The threads of this process: their CPU time, and a core for each that works."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BUSY_SHARE = 0.1
_LOOKS_PER_LOADING = 6


def cpu_seconds_by_thread() -> dict[int, float]:
    """Empty where the system does not tell."""
    seconds = {}
    with suppress(OSError):
        for thread in (int(task.name) for task in Path("/proc/self/task").iterdir()):
            with suppress(OSError):
                seconds[thread] = time.clock_gettime(_clock_of(thread))
    return seconds


class CpuClock:
    """The process's own clock lags by up to a tick for each thread that is running elsewhere."""

    def __init__(self) -> None:
        self._clocks = [*map(_clock_of, cpu_seconds_by_thread())]
        self.seconds = 0.0

    def now(self) -> float:
        with suppress(OSError):  # asking for a thread's clock brings its account up to date
            for clock in self._clocks:
                time.clock_gettime(clock)
        return time.process_time()


def _clock_of(thread: int) -> int:
    """As Linux numbers them."""
    return ~thread << 3 | 6


class Cores:
    """Pins a library's pool that has a working thread for every core.

    Woken for a few milliseconds at a time, two of its threads often land on one core, and stay.
    A pool of any other size is left to the scheduler.
    """

    def __init__(self) -> None:
        self._cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self._is_settled = len(self._cpus) < 2
        self._looks_left = 0
        self._callers: int | None = None

    def expect_new_arm(self, has_own_process: bool) -> None:
        """Where arms share a process, their driver places its own threads."""
        self._looks_left = _LOOKS_PER_LOADING if has_own_process else 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around calls of an arm."""
        self._looks_left -= 1
        if self._is_settled or self._looks_left < 0:
            self._move_caller()
            yield
            return
        before, start = cpu_seconds_by_thread(), time.perf_counter()
        yield
        after, least_s = cpu_seconds_by_thread(), _BUSY_SHARE * (time.perf_counter() - start)
        busy = sorted(each for each in before if after.get(each, 0) - before[each] > least_s)
        if len(busy) == len(self._cpus):
            with suppress(OSError):  # one has ended meanwhile
                self._pin(busy)

    def _pin(self, busy: list[int]) -> None:
        caller = threading.get_native_id()
        pythons = {thread.native_id for thread in threading.enumerate()} - {caller}
        if any(each in pythons or os.sched_getaffinity(each) != self._cpus for each in busy):
            return
        for thread, cpu in zip(busy, sorted(self._cpus), strict=True):
            if thread == caller:
                self._callers = cpu
            else:
                os.sched_setaffinity(thread, {cpu})
        self._is_settled = True
        self._move_caller()

    def _move_caller(self) -> None:
        """It is not pinned, since whatever it starts would inherit that."""
        if self._callers is not None and os.sched_getaffinity(0) == self._cpus:
            os.sched_setaffinity(0, {self._callers})
            os.sched_setaffinity(0, self._cpus)
