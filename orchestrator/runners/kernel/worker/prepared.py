"""What timing and checking need from a toolchain, which compiles, binds, launches and waits."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from orchestrator.runners.kernel.worker.inputs import ArmInputs, Footprint
from orchestrator.vocabulary import Status
from orchestrator.workloads.arrays import Array

Outputs = Mapping[str, Array]
OUTPUT = "output"
"""The name of a problem's only output, if it gives none."""


class ArmError(Exception):
    """A failure that is understood, and that as a rule a second try would repeat."""

    def __init__(self, status: Status, cause: str, excerpt: str | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.excerpt = excerpt
        self.is_permanent = True


class LoadedArm(Protocol):
    """Lives for one block."""

    buffers: Sequence[str]
    """What a call could write into."""
    ran_on: str | None
    """The device, where only a call shows it."""

    def launch(self, copy: int, stage: str | None = None) -> None:
        """Start one stage, or the whole, on this copy of the weights."""

    def finish(self) -> None:
        """Wait for everything that was launched."""

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        """Raises ArmError if the call that has just finished left some of its work undone."""

    def device_seconds(self) -> float | None:
        """The device's own time for the launches since the last call, if it has a clock."""

    def read(self, name: str, copy: int = 0) -> Any:
        """One of its `buffers`, as it is now."""

    def write(self, copy: int, name: str, value: Any) -> None:
        """Into the same memory."""

    def adopt(self, other: "PreparedArm", copy: int = 0) -> Sequence[str] | None:
        """Put the same arm's other inputs in place of this copy's. Returns the buffers written.

        None, with nothing changed, if they need a loading of their own.
        """

    def read_outputs(self, copy: int = 0) -> Outputs:
        """Of the last call, which was on this copy. With the inputs that it is to update."""

    def write_outputs(self, outputs: Outputs) -> None: ...

    def evict(self, size: int) -> None:
        """Push the weights out of cache by touching this many other bytes."""


class SelfTiming(Protocol):
    """A loaded arm that can keep Python's share out of a sample."""

    def timed(self, batch: Sequence[int], stage: str | None) -> float:
        """Launch on each of these copies, and wait. The seconds of all launches together."""


class PreparedArm(Protocol):
    """Compiled and packed. Made from a Recipe, its ArmInputs, and arrays like its outputs."""

    inputs: ArmInputs
    footprint: Footprint
    stages: Sequence[str]
    cache_bytes: int
    device_memory_bytes: int | None
    """None where its buffers are in the host's memory."""
    has_setup: bool
    """Whether loading runs the user's code, which may take any amount of memory."""
    may_load_lazily: bool

    def load(self, copies: int, outputs: Outputs) -> LoadedArm:
        """With fresh copies of the weights, and outputs that start as copies of these."""
