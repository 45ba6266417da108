"""How long a job warms up, and how many samples it then takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal

MOST_SAMPLES = 100_000
_SETTLED_WITHIN = 0.02
_STEADY_FALL = 5
_NO_LOWER = 0.999
_SHORTEST_WARMUP_S = 0.01
_LONGEST_WARMUP_S = 1.0


def has_settled(seconds: Sequence[float]) -> bool:
    """Whether timings have stopped falling: the last third is no faster than the one before it."""
    window = max(1, len(seconds) // 3)
    if len(seconds) < 2 * window:
        return False
    earlier, later = seconds[-2 * window : -window], seconds[-window:]
    # A slow ramp loses little from one to the next, but noise seldom falls in such good order.
    last = seconds[-_STEADY_FALL:]
    is_steady = all(after < before * _NO_LOWER for before, after in pairwise(last))
    is_apart = window > 1 and max(later) < min(earlier) * _NO_LOWER
    return not (is_steady or is_apart) and median(later) >= median(earlier) * (1 - _SETTLED_WITHIN)


@dataclass(frozen=True)
class Sampling:
    """`take` executes once and returns the seconds; `clock` is the wall clock."""

    warmup: int | Literal["auto"]
    samples: int
    min_time_s: float

    def warm_up(self, take: Callable[[], float], clock: Callable[[], float]) -> list[float]:
        if self.warmup != "auto":
            return [take() for _ in range(self.warmup)]
        start = clock()
        seconds = [take()]
        while (spent := clock() - start) < _LONGEST_WARMUP_S:
            if spent >= _SHORTEST_WARMUP_S and has_settled(seconds):
                break
            seconds.append(take())
        return seconds

    def measure(self, take: Callable[[], float], clock: Callable[[], float]) -> list[float]:
        start = clock()
        seconds = [take() for _ in range(self.samples)]
        while clock() - start < self.min_time_s and len(seconds) < MOST_SAMPLES:
            seconds.append(take())
        return seconds
