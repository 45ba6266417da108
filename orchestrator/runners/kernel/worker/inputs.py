"""What one arm is given: the case's keys and inputs, as its layout has arranged them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.workloads.interface import Layout


@dataclass(frozen=True)
class Footprint:
    """In bytes, for one call."""

    cold_read: int
    cold_stored: int
    warm_read: int = 0

    @property
    def read(self) -> int:
        return self.cold_read + self.warm_read


@dataclass(frozen=True)
class ArmInputs:
    values: Mapping[str, Any]
    """Everything that a parameter can name."""
    of_the_problem: Collection[str]
    warm: Collection[str]
    layout: Layout
    changed: Collection[str]
    """Those that the arm is known to change in place."""
    updated: Sequence[str]
    """Those of them that are outputs of the problem."""
    outputs: Sequence[str]
    """The names of all outputs, in the problem's order."""

    def is_array(self, name: str) -> bool:
        return isinstance(self.values.get(name), np.ndarray)

    def is_cold(self, name: str) -> bool:
        return self.is_array(name) and name not in self.warm and name not in self.layout.scratch

    def rotates(self, name: str) -> bool:
        """Whether each launch gets the next copy of it."""
        return self.is_cold(name) or name in self.changed

    def footprint(self, used: Iterable[str]) -> Footprint:
        sizes = {name: self.values[name].nbytes for name in used if self.is_array(name)}
        cold = sum(size for name, size in sizes.items() if self.is_cold(name))
        warm = sum(size for name, size in sizes.items() if name in self.warm)
        read = cold if self.layout.bytes_read is None else self.layout.bytes_read
        return Footprint(read, max(cold, read), warm)
