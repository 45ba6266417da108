"""What a job needs from an arm, whether it runs on the host or on an OpenCL device."""

from collections.abc import Sequence
from typing import Protocol

from orchestrator.runners.kernel.inputs import Footprint
from orchestrator.vocabulary import Status
from orchestrator.workloads.arrays import Array


class ArmError(Exception):
    """A failure that is understood, and that a second try would repeat."""

    def __init__(self, status: Status, cause: str, excerpt: str | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.excerpt = excerpt


class LoadedArm(Protocol):
    """Lives for one job."""

    def launch(self, copy: int, stage: str | None = None) -> None:
        """Start one stage, or the whole, on this copy of the weights."""

    def finish(self) -> None:
        """Wait for everything that was launched."""

    def device_seconds(self) -> float | None:
        """The device's own time for the launches since the last call, if it has a clock."""

    def read_output(self) -> Array: ...

    def evict(self, size: int) -> None:
        """Push the weights out of cache by touching this many other bytes."""


class PreparedArm(Protocol):
    """Compiled and packed. Lives for as long as its case is loaded."""

    footprint: Footprint
    stages: Sequence[str]
    cache_bytes: int

    def load(self, copies: int, output: Array) -> LoadedArm:
        """With fresh copies of the weights, and an output that starts as `output`."""
