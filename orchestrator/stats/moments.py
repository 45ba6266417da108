"""Mean and variance, updated one value at a time."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(slots=True)
class Moments:
    count: int = 0
    mean: float = 0.0
    _squared_deviations: float = 0.0

    @classmethod
    def of(cls, values: Iterable[float]) -> "Moments":
        moments = cls()
        for value in values:
            moments.add(value)
        return moments

    def add(self, value: float) -> None:
        self.count += 1
        deviation = value - self.mean
        self.mean += deviation / self.count
        self._squared_deviations += deviation * (value - self.mean)

    @property
    def variance(self) -> float:
        return self._squared_deviations / (self.count - 1) if self.count > 1 else 0.0
