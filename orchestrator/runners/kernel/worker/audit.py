"""Does every call do the whole work, on its own inputs?

It is asked before an arm is timed on a case, and again after some of its visits.
"""

from typing import Any, NamedTuple

import numpy as np

from orchestrator.runners.kernel.messages import REMEMBERS, Audit, Audited, Load
from orchestrator.runners.kernel.worker.batching import Batching
from orchestrator.runners.kernel.worker.case import HeldCase, Ready
from orchestrator.runners.kernel.worker.memory import growth_bytes
from orchestrator.runners.kernel.worker.prepared import ArmError, LoadedArm
from orchestrator.runners.kernel.worker.probe import checked_call, restore, snapshot, timed_call
from orchestrator.runners.kernel.worker.values import are_same, copy_of


class _Margin(NamedTuple):
    times: float
    plus_s: float

    def separates(self, slow_s: float, quick_s: float) -> bool:
        return slow_s > self.times * quick_s + self.plus_s


# Far more than caches explain, between two calls that follow the same writes.
_WHEN_FRESH = _Margin(4, 50e-6)
# Far more than cold caches or a stall explain: beside a second call, and beside a visit's best.
_AT_FIRST = _Margin(20, 200e-6)
_AFTER_A_VISIT = _Margin(20, 500e-6)
# An arm is refused only if it is slow in every trial. On a busy machine, one in four is by chance.
_TRIALS = 12
_GAINS_BY_REPEATING = (
    "a call is many times quicker when it finds its buffers as the last call left them, so timing "
    "it again and again would flatter it. Make each call do the whole work"
)
_DOUBT = (
    "its first call is many times slower than the next, and {}. If that call compiles, all is "
    "well. If it keeps its answer, the figure is only that of a look-up."
)
_OPAQUE = _DOUBT.format("new inputs cannot be put into what it was loaded with")
_UNCHANGING = _DOUBT.format("the problem does not draw its inputs from `rng`")


def audit(case: HeldCase, request: Audit) -> Audited:
    recipe, first = request.recipe, case.ready(request.recipe, request.first)
    loaded = first.arm.load(1, first.reference.poison)
    watched = () if recipe.is_shipped else {*loaded.buffers} - {*first.arm.inputs.layout.scratch}
    before = snapshot(loaded, watched)
    first_s = timed_call(loaded)

    def call_again() -> float:
        restore(loaded, before)
        return timed_call(loaded)

    loaded.refuse_unfinished_work(call_again)
    first.reference.relative_error(loaded.read_outputs, recipe.tolerance)
    written = {name for name in before if not are_same(loaded.read(name), before[name])}
    changed = tuple(sorted(written.union(first.reference.updated)))

    seconds, may_remember, doubt = first_s, False, None
    if not (first.reference.is_absent or recipe.is_shipped):
        second = case.ready(recipe, request.second, changed)
        if recipe.is_users_code and _have_same_inputs(first, second):
            doubt = _on_altered_inputs(loaded, before, first_s)
        seconds, may_remember, opaque = _on_other_inputs(loaded, second, request)
        doubt = doubt or opaque

    batching = Batching.of(first, request.method, bool(changed))
    needed = batching.copies * _bytes_per_copy(first) + batching.evict_bytes
    on_device = first.arm.device_memory_bytes
    return Audited(
        sample_s=seconds * batching.launches,
        changed_inputs=changed,
        may_remember=may_remember and recipe.is_users_code,
        doubt=doubt if recipe.is_users_code else None,
        host_bytes=0 if on_device else needed,
        device_share=needed / on_device if on_device else 0.0,
        arithmetic=first.arm.inputs.layout.arithmetic,
    )


def recheck(
    case: HeldCase, request: Load, loaded: LoadedArm, own: Ready, copy: int, call_s: float
) -> None:
    """On other inputs in the buffers that were just timed, for an arm that learns to skip."""
    if request.others is None:
        return
    other = case.ready(request.recipe, request.others, request.changed_inputs)
    for _ in range(_TRIALS):
        if loaded.adopt(other.arm, copy) is None:
            return
        pristine = snapshot(loaded, request.changed_inputs, copy)
        fresh_s = checked_call(loaded, other, request.recipe.tolerance, copy)
        is_suspect = request.recipe.is_users_code and _AFTER_A_VISIT.separates(fresh_s, call_s)
        if is_suspect:  # but when two of its threads share a core, every call is slow for a while
            restore(loaded, pristine, copy)
            is_suspect = _WHEN_FRESH.separates(fresh_s, timed_call(loaded, copy))
        loaded.adopt(own.arm, copy)
        if not is_suspect:
            return
    raise ArmError("wrong_result", REMEMBERS)


def _on_other_inputs(
    loaded: LoadedArm, second: Ready, request: Audit
) -> tuple[float, bool, str | None]:
    """The time of a call, whether only the first on these inputs was slow, and any doubt."""
    tolerance, changed = request.recipe.tolerance, second.arm.inputs.changed
    for trial in range(_TRIALS):
        if is_opaque := (written := loaded.adopt(second.arm)) is None:
            loaded = second.arm.load(1, second.reference.poison)
        pristine = snapshot(loaded, changed)
        fresh_s = checked_call(loaded, second, tolerance)
        # The same writes, so that the caches are in the same state.
        restore(loaded, snapshot(loaded, written or ()) | pristine)
        again_s = timed_call(loaded)
        if is_opaque:
            return again_s, False, _OPAQUE if _AT_FIRST.separates(fresh_s, again_s) else None
        if not _WHEN_FRESH.separates(fresh_s, again_s):
            return min(fresh_s, again_s), trial > 0, None
    raise ArmError("wrong_result", _GAINS_BY_REPEATING)


def _on_altered_inputs(loaded: LoadedArm, before: dict[str, Any], first_s: float) -> str | None:
    """Where every draw is the same. No reference is known for them, but the output must move."""
    restore(loaded, before)
    if not _AT_FIRST.separates(first_s, timed_call(loaded)):
        return None
    answer, rng = copy_of(loaded.read_outputs()), np.random.default_rng(0)
    floats = {n: v for n, v in before.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"}
    if not floats:
        return _UNCHANGING
    for _ in range(_TRIALS):
        noise = {n: v.std() * rng.standard_normal(v.shape) + 1 for n, v in floats.items()}
        altered = before | {n: np.asarray(v + noise[n], v.dtype) for n, v in floats.items()}
        try:
            restore(loaded, altered)
            fresh_s = timed_call(loaded)
            has_moved = not are_same(loaded.read_outputs(), answer)
            restore(loaded, altered)
            again_s = timed_call(loaded)
        except Exception:  # such inputs may well be invalid
            return _UNCHANGING
        if has_moved and not _WHEN_FRESH.separates(fresh_s, again_s):
            return None
    raise ArmError("wrong_result", REMEMBERS)


def _have_same_inputs(first: Ready, second: Ready) -> bool:
    one, other = first.arm.inputs, second.arm.inputs
    return all(are_same(one.values[name], other.values[name]) for name in one.of_the_problem)


def _bytes_per_copy(ready: Ready) -> int:
    stored = ready.arm.footprint.cold_stored
    if not ready.arm.has_setup:
        return stored
    return max(stored, growth_bytes(lambda: ready.arm.load(1, ready.reference.poison)))
