"""Intervals for the mean of logarithms, and so for a typical time or a ratio of times."""

import math
from typing import NamedTuple

from orchestrator.stats.critical import anytime_t, single_look_t
from orchestrator.stats.moments import Moments

_LARGEST_HALF_WIDTH = math.log(1e6)


class LogInterval(NamedTuple):
    centre: float
    half_width: float

    @property
    def estimate(self) -> float:
        return math.exp(self.centre)

    @property
    def bounds(self) -> tuple[float, float] | tuple[None, None]:
        """None where the data bound nothing."""
        if self.half_width > _LARGEST_HALF_WIDTH:
            return None, None
        return math.exp(self.centre - self.half_width), math.exp(self.centre + self.half_width)


def rounding_variance(resolution: float, value: float) -> float:
    """The variance that a timer's ticks add to the logarithm of a value."""
    return (resolution / value) ** 2 / 12


def half_width(variance: float, count: int, alpha: float, *, single_look: bool) -> float:
    t = single_look_t(count - 1, alpha) if single_look else anytime_t(count, alpha)
    return t if math.isinf(t) else t * math.sqrt(variance / count)


def mean_interval(
    logs: Moments, alpha: float, *, single_look: bool = False, variance_floor: float = 0.0
) -> LogInterval:
    """From one logarithm per block. Without the floor, tied timings would look like certainty."""
    variance = max(logs.variance, variance_floor)
    return LogInterval(logs.mean, half_width(variance, logs.count, alpha, single_look=single_look))


def unpaired_interval(
    first: Moments, second: Moments, alpha: float, *, variance_floor: float = 0.0
) -> LogInterval:
    """Welch's interval for first minus second. It shows the spread, and cannot see drift."""
    centre = first.mean - second.mean
    if min(first.count, second.count) < 2:
        return LogInterval(centre, math.inf)
    sides = [(max(m.variance, variance_floor / 2) / m.count, m.count) for m in (first, second)]
    variance = sum(part for part, _ in sides)
    if variance == 0:
        return LogInterval(centre, math.inf)
    degrees_of_freedom = variance**2 / sum(part**2 / (count - 1) for part, count in sides)
    return LogInterval(centre, single_look_t(max(degrees_of_freedom, 1), alpha) * variance**0.5)
