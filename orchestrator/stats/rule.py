"""The verdict on a series of block log ratios, and when to stop collecting them."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from orchestrator.stats.interval import LogInterval, half_width
from orchestrator.stats.moments import Moments
from orchestrator.stats.rounds import unseen_luck
from orchestrator.vocabulary import Verdict

_MOST_BLOCKS_GUESSED = 1_000_000


@dataclass(frozen=True)
class Rule:
    alpha: float
    """This comparison's share of the sweep's false-alarm rate."""
    margin: float
    min_blocks: int
    max_blocks: int
    precision: float | None = None
    has_rounds: bool = False

    @property
    def is_fixed(self) -> bool:
        return self.min_blocks == self.max_blocks

    def interval(self, logs: Moments, variance_floor: float = 0.0) -> LogInterval:
        return LogInterval(logs.mean, self._half_width(logs, variance_floor, logs.count))

    def _half_width(self, logs: Moments, variance_floor: float, count: int) -> float:
        variance = max(logs.variance, variance_floor)
        width = half_width(variance, count, self.alpha, single_look=self.is_fixed)
        return max(width, unseen_luck(count, self.alpha, has_rounds=self.has_rounds))

    def verdict(self, log_speedup: LogInterval) -> Verdict:
        size, margin = abs(log_speedup.centre), math.log1p(self.margin)
        if size + log_speedup.half_width <= margin:
            return "same"
        if size > max(log_speedup.half_width, margin):
            return "faster" if log_speedup.centre > 0 else "slower"
        return "undecided"

    def is_precise(self, interval: LogInterval) -> bool:
        return self.precision is None or interval.half_width <= math.log1p(self.precision)

    def is_settled(self, log_speedup: LogInterval) -> bool:
        return self.verdict(log_speedup) != "undecided" and self.is_precise(log_speedup)

    def blocks_needed(
        self, logs: Moments, variance_floor: float = 0.0, *, precise: bool = False
    ) -> int | None:
        """The count at which a verdict would come, if mean and spread stayed as they are."""
        if logs.count < 2:
            return None

        def decides(count: int) -> bool:
            interval = LogInterval(logs.mean, self._half_width(logs, variance_floor, count))
            return self.is_settled(interval) if precise else self.verdict(interval) != "undecided"

        counts = range(logs.count + 1, _MOST_BLOCKS_GUESSED)
        index = bisect_left(counts, True, key=decides)
        return counts[index] if index < len(counts) else None
