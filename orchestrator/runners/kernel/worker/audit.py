"""Before an arm is timed on a case: does every call do the whole work, on its own inputs?"""

import time
from collections.abc import Collection
from typing import Any

import numpy as np

from orchestrator.runners.kernel.messages import Audit, Audited
from orchestrator.runners.kernel.worker.case import HeldCase, Ready
from orchestrator.runners.kernel.worker.job import Batching
from orchestrator.runners.kernel.worker.memory import growth_bytes
from orchestrator.runners.kernel.worker.prepared import ArmError, LoadedArm, intact_inputs

# Far more than caches explain, and every time in a row.
_SLOWER_WHEN_FRESH = 4
_SLOWER_WHEN_FRESH_S = 20e-6
_TRIALS = 6
_STALE = (
    "it was right on its first inputs and wrong on the next, so it keeps something from one call "
    "to another, or relies on what its output held. One-time packing belongs in `layout`: "
)
_GAINS_BY_REPEATING = (
    "a call is many times quicker when it finds its buffers as the last call left them, so timing "
    "it again and again would flatter it. Make each call do the whole work"
)


def audit(case: HeldCase, request: Audit) -> Audited:
    recipe = request.recipe
    first = case.ready(recipe, request.first)
    loaded = first.arm.load(1, first.reference.poison)
    given = first.arm.inputs.of_the_problem
    before = intact_inputs(loaded, first.arm, given) if first.arm.has_setup else None
    seconds = _call(loaded)
    loaded.refuse_unfinished_work()
    first.reference.relative_error(loaded.read_output, recipe.tolerance)
    changed = set(given) & set(first.arm.buffers) if before is None else before
    changed -= intact_inputs(loaded, first.arm, changed)

    second = case.ready(recipe, request.second)
    bytes_per_copy, may_remember = second.arm.footprint.cold_stored, False
    if second.reference.is_absent:
        pass  # nothing is known of what it should do
    elif second.arm.fits_buffers_of(first.arm):
        seconds, may_remember = _in_the_same_buffers(loaded, first, second, changed, request)
    else:
        fresh: list[LoadedArm] = []
        growth = growth_bytes(lambda: fresh.append(second.arm.load(1, second.reference.decoy())))
        seconds, bytes_per_copy = _call(fresh[0]), max(bytes_per_copy, growth)
        _check_second(fresh[0], second, request)

    batching = Batching.of(second, request.method, bool(changed))
    needed = batching.copies * bytes_per_copy + batching.evict_bytes
    on_device = second.arm.device_memory_bytes
    return Audited(
        sample_s=seconds * batching.launches,
        changed_inputs=tuple(sorted(changed)),
        may_remember=may_remember and recipe.is_users_python,
        host_bytes=0 if on_device else needed,
        device_share=needed / on_device if on_device else 0.0,
    )


def _in_the_same_buffers(
    loaded: LoadedArm, first: Ready, second: Ready, changed: Collection[str], request: Audit
) -> tuple[float, bool]:
    """Returns the time of a call, and whether only the first call on the new inputs was slow."""
    old, new = first.arm.inputs, second.arm.inputs
    names = [
        name
        for name in second.arm.buffers
        if new.values[name] is not old.values[name] or name in changed or name in new.layout.scratch
    ]
    for trial in range(_TRIALS):
        for name in names:
            loaded.write(0, name, new.values[name])
        loaded.write_output(second.reference.decoy())
        fresh_s = _call(loaded)
        _check_second(loaded, second, request)
        for name in names:  # the same writes, so that the caches are in the same state
            loaded.write(0, name, new.values[name] if name in changed else _copy(loaded.read(name)))
        again_s = _call(loaded)
        if fresh_s < _SLOWER_WHEN_FRESH * again_s + _SLOWER_WHEN_FRESH_S:
            return min(fresh_s, again_s), trial > 0
    raise ArmError("wrong_result", _GAINS_BY_REPEATING)


def _check_second(loaded: LoadedArm, second: Ready, request: Audit) -> None:
    try:
        second.reference.relative_error(loaded.read_output, request.recipe.tolerance)
    except ArmError as error:
        raise ArmError(error.status, _STALE + str(error)) from None


def _call(loaded: LoadedArm) -> float:
    start = time.perf_counter()
    loaded.launch(0)
    loaded.finish()
    seconds = time.perf_counter() - start
    loaded.device_seconds()
    return seconds


def _copy(value: Any) -> Any:
    return value.copy(order="K") if isinstance(value, np.ndarray) else value
