"""Watching the memory and energy of a program while it runs."""

import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from orchestrator.system import gpu_memory
from orchestrator.system.energy import EnergyMeters
from orchestrator.system.resources import CPU
from orchestrator.system.sources import text_of

ROOT = Path("/")
_PAUSE_S = 0.05
_LARGEST_SHARE_OF_TIME = 0.01


@dataclass
class Usage:
    """Times are those of `time.monotonic`."""

    including_the_cpu: Collection[str] = ()
    peak_vram_bytes: int | None = None
    gpus: set[str] = field(default_factory=set)
    """Those on which it held memory."""
    readings: list[tuple[float, dict[str, float]]] = field(default_factory=list)
    """Each time, with the joules so far by device."""

    def joules(self, start: float, end: float, *, on_gpu: bool) -> float | None:
        """Of the whole CPU, and of the whole GPUs that the program used.

        None unless what did the work has a sensor: an idle GPU's energy is not that of a CPU's job.
        """
        if not (self.readings and self.readings[0][0] <= start < end <= self.readings[-1][0]):
            return None
        metered = set.intersection(*(set(totals) for _, totals in self.readings))
        others = metered - {CPU}
        # Inside a container a driver may not know the program's process.
        devices = (self.gpus or (others if len(others) == 1 else set())) if on_gpu else {CPU}
        if not devices or not devices <= metered:
            return None
        if devices.isdisjoint(self.including_the_cpu):
            devices = devices | (metered & {CPU})
        used = sum(self._until(end, device) - self._until(start, device) for device in devices)
        return used if used > 0 else None

    def _until(self, moment: float, device: str) -> float:
        place = max(bisect_left(self.readings, moment, key=lambda reading: reading[0]), 1)
        (then, before), (later, after) = self.readings[place - 1 : place + 1]
        return before[device] + (after[device] - before[device]) * (moment - then) / (later - then)


class Sensors:
    """Where the machine has none, watching starts no thread."""

    def __init__(self) -> None:
        self._meters = EnergyMeters(ROOT)
        self.tell_energy = bool(self._meters.read())
        self.tell_vram = gpu_memory.can_be_read(ROOT)
        self._holders: Collection[int] = ()
        self._search_at = 0.0

    @contextmanager
    def watching(self, pids: Callable[[], Collection[int]]) -> Iterator[Usage]:
        """The usage is complete once the block has ended."""
        usage, is_over = Usage(self._meters.including_the_cpu), threading.Event()
        if not (self.tell_energy or self.tell_vram):
            yield usage
            return

        def poll() -> None:
            while not is_over.wait(_PAUSE_S):
                self._read(usage, pids)

        self._holders, self._search_at = (), 0.0
        self._read(usage, pids)
        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield usage
        finally:
            is_over.set()
            thread.join()
            self._read(usage, pids)

    def _read(self, usage: Usage, pids: Callable[[], Collection[int]]) -> None:
        if self.tell_energy:
            usage.readings.append((time.monotonic(), self._meters.read()))
        if not self.tell_vram:
            return
        # Finding the processes is what costs, so those that hold memory are kept.
        if not (held := self._held()) and time.monotonic() >= self._search_at:
            started = time.thread_time()
            self._holders = pids()
            if not (held := self._held()):
                self._holders = ()
            cost_s = time.thread_time() - started
            self._search_at = time.monotonic() + cost_s / _LARGEST_SHARE_OF_TIME
        if held:
            usage.peak_vram_bytes = max(usage.peak_vram_bytes or 0, sum(held.values()))
            # Listing the GPUs leaves a little on each.
            usage.gpus = usage.gpus | {gpu for gpu in held if held[gpu] > max(held.values()) / 20}

    def _held(self) -> dict[str, int]:
        return gpu_memory.held_by(self._holders, ROOT) if self._holders else {}


def descendants() -> list[int]:
    return [each.pid for each in psutil.Process().children(recursive=True)]


def peak_resident_bytes(pid: int) -> int | None:
    """Of a process that is still running, on Linux."""
    words = (text_of(Path(f"/proc/{pid}/status")) or "").partition("VmHWM:")[2].split()
    return int(words[0]) * 2**10 if words else None
