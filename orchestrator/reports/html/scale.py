"""A logarithmic axis with round numbers on it, whether it spans a percent or a factor of 1,000."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

_MULTIPLES = ((1e9, "G"), (1e6, "M"), (1, ""))
Span = tuple[float, float, float]
"""A value between the ends of its interval."""


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> Self:
        low, *_, high = sorted([*values] * 2)
        padding = max((high / low) ** 0.06, 1.005)
        return cls(low / padding, high * padding)

    @classmethod
    def around_spans(cls, spans: Iterable[Span], widest: float = 1.5) -> Self:
        """An interval beyond this factor runs off the edge, rather than squeeze all the others."""
        ends = ((max(low, at / widest), min(high, at * widest)) for low, at, high in spans)
        return cls.around(end for pair in ends for end in pair)

    def percent(self, value: float) -> float:
        """How far along it is. What lies beyond an end is put at that end."""
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(100 * min(max(share, 0), 1), 2)

    def ticks(self, most: int) -> dict[float, str]:
        size, letter = next(own for own in _MULTIPLES if own[0] == 1 or self.high > own[0])
        return {tick: f"{tick / size:,.10g}{letter}" for tick in self._round_numbers(most)}

    def inverse_ticks(self, most: int) -> dict[float, str]:
        """For an axis that counts the inverse of what is drawn on it."""
        inverse = Scale(1 / self.high, 1 / self.low)
        return {1 / tick: text for tick, text in inverse.ticks(most).items()}

    def _round_numbers(self, most: int) -> list[float]:
        low, high = self
        if high / low < 4:
            decade = 10.0 ** math.floor(math.log10((high - low) / most))
            step = next(decade * n for n in (1, 2, 5, 10) if (high - low) / (decade * n) <= most)
            return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [step * 10.0**decade for decade in decades for step in steps]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) <= most:
                break
        return ticks[:: math.ceil(len(ticks) / most) or 1]
