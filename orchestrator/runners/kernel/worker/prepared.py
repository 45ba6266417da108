"""What timing and checking need from a toolchain, which compiles, binds, launches and waits."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from orchestrator.runners.kernel.worker.inputs import ArmInputs, Footprint
from orchestrator.vocabulary import Status
from orchestrator.workloads.arrays import Array


class ArmError(Exception):
    """A failure that is understood, and that as a rule a second try would repeat."""

    def __init__(self, status: Status, cause: str, excerpt: str | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.excerpt = excerpt
        self.is_permanent = True


class LoadedArm(Protocol):
    """Lives for one block."""

    def launch(self, copy: int, stage: str | None = None) -> None:
        """Start one stage, or the whole, on this copy of the weights."""

    def finish(self) -> None:
        """Wait for everything that was launched."""

    def refuse_unfinished_work(self) -> None:
        """Raises ArmError if the call that has just finished left some of its work undone."""

    def device_seconds(self) -> float | None:
        """The device's own time for the launches since the last call, if it has a clock."""

    def read(self, name: str, copy: int = 0) -> Any:
        """One of its `buffers`, as it is now."""

    def write(self, copy: int, name: str, value: Any) -> None:
        """Into the same memory."""

    def read_output(self) -> Array: ...

    def write_output(self, output: Array) -> None: ...

    def evict(self, size: int) -> None:
        """Push the weights out of cache by touching this many other bytes."""


class PreparedArm(Protocol):
    """Compiled and packed. Made from a Recipe, its ArmInputs, and an array like its output."""

    inputs: ArmInputs
    buffers: Sequence[str]
    """The inputs that a call could write into."""
    footprint: Footprint
    stages: Sequence[str]
    cache_bytes: int
    device_memory_bytes: int | None
    """None where its buffers are in the host's memory."""
    has_setup: bool
    """Whether the user's code sees the buffers as they are loaded, and may copy or change them."""
    may_load_lazily: bool

    def load(self, copies: int, output: Array) -> LoadedArm:
        """With fresh copies of the weights, and an output that starts as a copy of `output`."""

    def fits_buffers_of(self, other: "PreparedArm") -> bool:
        """Whether the same arm on other inputs becomes this one when its buffers are rewritten."""


def same_bytes(one: Any, other: Any) -> bool:
    """NaN equals NaN here."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        try:
            return type(one) is type(other) and bool(one == other)
        except (ValueError, RuntimeError):  # it holds arrays
            return one is other
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    if one.dtype.hasobject:
        return same_bytes(one.tolist(), other.tolist())
    word = np.uint8 if one.nbytes % 8 else np.uint64
    return np.array_equal(np.ravel(one).view(word), np.ravel(other).view(word))


def intact_inputs(
    loaded: LoadedArm, arm: PreparedArm, names: Iterable[str], copy: int = 0
) -> set[str]:
    """Those of the names whose buffers hold what the arm was given."""
    held = (name for name in names if name in arm.buffers)
    return {name for name in held if same_bytes(loaded.read(name, copy), arm.inputs.values[name])}


def have_same_form(one: PreparedArm, other: PreparedArm) -> bool:
    """Whether each buffer of one could take the other's content."""

    def forms(arm: PreparedArm) -> dict[str, object]:
        values = {name: arm.inputs.values[name] for name in arm.buffers}
        return {
            name: (value.shape, value.dtype) if isinstance(value, np.ndarray) else type(value)
            for name, value in values.items()
        }

    return forms(one) == forms(other)
