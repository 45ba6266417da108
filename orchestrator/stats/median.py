"""An interval for the median of logarithms that holds at every count, whatever their distribution.

It only counts the values on either side, so a noisy spell costs no more than its share of blocks.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count
from statistics import median
from typing import NamedTuple

from orchestrator.vocabulary import Verdict


class MedianInterval(NamedTuple):
    centre: float
    low: float = -math.inf
    high: float = math.inf

    def times(self, sign: int) -> "MedianInterval":
        return self if sign > 0 else MedianInterval(-self.centre, -self.high, -self.low)

    def verdict(self, margin: float) -> Verdict:
        """Of a log speedup, with the meanings that a sweep's verdicts have."""
        edge = math.log1p(margin)
        if -edge <= self.low and self.high <= edge:
            return "same"
        if abs(self.centre) > edge and (self.low > 0 or self.high < 0):
            return "faster" if self.centre > 0 else "slower"
        return "undecided"


def median_interval(
    logs: Sequence[float], alpha: float, variance_floor: float = 0.0
) -> MedianInterval:
    """The floor widens it by a timer's rounding, or tied timings would look like certainty."""
    ordered, blur = sorted(logs), math.sqrt(variance_floor)
    if not (rank := _rank(len(ordered), alpha)):
        return MedianInterval(median(ordered) if ordered else 0.0)
    return MedianInterval(median(ordered), ordered[rank - 1] - blur, ordered[-rank] + blur)


def fewest_values(alpha: float) -> int:
    """For an interval that has bounds."""
    return next(total for total in count(1) if _rank(total, alpha))


def _rank(total: int, alpha: float) -> int:
    """A point with fewer values than this on one of its sides is not the median."""
    return bisect_left(
        range(total // 2 + 1), True, key=lambda few: _log_e_value(few, total) < -math.log(alpha)
    )


def _log_e_value(heads: int, tosses: int) -> float:
    """The evidence against a fair coin, averaged over its biases with Jeffreys' prior."""
    mixture = math.lgamma(heads + 0.5) + math.lgamma(tosses - heads + 0.5) - math.lgamma(tosses + 1)
    return mixture - math.log(math.pi) + tosses * math.log(2)
