"""Single calls of a loaded arm outside its samples, on inputs that are put into its buffers."""

import time
from collections.abc import Collection
from typing import Any

from orchestrator.runners.kernel.recipes import Tolerance
from orchestrator.runners.kernel.worker.case import Ready
from orchestrator.runners.kernel.worker.prepared import ArmError, LoadedArm
from orchestrator.runners.kernel.worker.values import copy_of

_STALE = (
    "it was right on its first inputs and wrong on the next, so it keeps something from one call "
    "to another, or relies on what its output held. One-time packing belongs in `layout`: "
)


def timed_call(loaded: LoadedArm, copy: int = 0) -> float:
    loaded.finish()  # whatever was written
    start = time.perf_counter()
    loaded.launch(copy)
    loaded.finish()
    seconds = time.perf_counter() - start
    loaded.device_seconds()
    return seconds


def snapshot(loaded: LoadedArm, names: Collection[str], copy: int = 0) -> dict[str, Any]:
    return {name: copy_of(loaded.read(name, copy)) for name in names if name in loaded.buffers}


def restore(loaded: LoadedArm, values: dict[str, Any], copy: int = 0) -> None:
    for name, value in values.items():
        loaded.write(copy, name, value)


def checked_call(loaded: LoadedArm, other: Ready, tolerance: Tolerance, copy: int = 0) -> float:
    """On the other inputs, which it has adopted, and an output that only looks finished."""
    loaded.write_outputs(other.reference.decoy())
    seconds = timed_call(loaded, copy)
    try:
        other.reference.relative_error(lambda: loaded.read_outputs(copy), tolerance)
    except ArmError as error:
        raise ArmError(error.status, _STALE + str(error)) from None
    return seconds
