"""One job in the worker: load, verify, wait for quiet, warm up, sample."""

import gc
import math
import time
from collections.abc import Sequence
from itertools import cycle, islice

from orchestrator.runners.kernel.inputs import Footprint
from orchestrator.runners.kernel.messages import RunJob
from orchestrator.runners.kernel.prepared import LoadedArm, PreparedArm
from orchestrator.runners.kernel.verify import Reference
from orchestrator.runners.outcome import Outcome

_COLD_SET_IN_CACHES = 3
_MOST_COPIES = 256
_MOST_COPIED_BYTES = 2**30
_MOST_LAUNCHES = 64
# About half a millisecond of a good kernel, beside which waiting for the device is small.
_FLOPS_PER_SAMPLE = {"cpu": 2**25, "gpu": 2**30}
_BYTES_PER_SAMPLE = {"cpu": 2**23, "gpu": 2**28}
_QUIET_WINDOW_S = 0.002
_LONGEST_WAIT_FOR_QUIET_S = 1.0


class _Stopwatch:
    """Times batches of launches on the wall clock, each launch on the next copy of the weights."""

    def __init__(self, arm: LoadedArm, copies: int, launches: int, evict_bytes: int) -> None:
        self._arm = arm
        self._rotation = cycle([*range(1, copies), 0])  # verification has just read copy 0
        self._launches = launches
        self._evict_bytes = evict_bytes
        self.device_seconds: list[float] = []

    def take(self) -> float:
        seconds = self._time(self._next_batch(), None)
        if (on_device := self._arm.device_seconds()) is not None:
            self.device_seconds.append(on_device / self._launches)
        return seconds

    def take_apart(self, stages: Sequence[str]) -> dict[str, float]:
        """In their real order, so that each finds the caches as it would within the whole."""
        batch = self._next_batch()
        seconds = {stage: self._time(batch, stage) for stage in stages}
        self._arm.device_seconds()
        return seconds

    def _next_batch(self) -> list[int]:
        if self._evict_bytes:
            self._arm.evict(self._evict_bytes)
        return list(islice(self._rotation, self._launches))

    def _time(self, batch: list[int], stage: str | None) -> float:
        start = time.perf_counter_ns()
        for copy in batch:
            self._arm.launch(copy, stage)
        self._arm.finish()
        return (time.perf_counter_ns() - start) / self._launches / 1e9


def run_job(prepared: PreparedArm, reference: Reference, launches: int, request: RunJob) -> Outcome:
    footprint = prepared.footprint
    copies, evict_bytes = 1, 0
    if request.cold and footprint.cold_read:
        copies, evict_bytes = cold_set(footprint, prepared.cache_bytes, launches)

    arm = prepared.load(copies, reference.poisoned_output())
    arm.launch(0)
    arm.finish()
    arm.device_seconds()
    errors = [reference.relative_error(arm.read_output, request.tolerance)]

    wait_for_quiet()
    stopwatch = _Stopwatch(arm, copies, launches, evict_bytes)
    gc.disable()
    try:
        warmup = request.sampling.warm_up(stopwatch.take, time.perf_counter)
        samples = request.sampling.measure(stopwatch.take, time.perf_counter)
        apart = [stopwatch.take_apart(prepared.stages) for _ in samples if prepared.stages]
    finally:
        gc.enable()
    # Again, for a kernel that spoils its inputs or has a race.
    errors.append(reference.relative_error(arm.read_output, request.tolerance))

    facts: dict[str, float] = {"launches": launches, "weight_copies": copies}
    if footprint.read:
        facts["bytes"] = footprint.read
    if checked := [error for error in errors if error is not None]:
        facts["relative_error"] = max(checked)
    on_device = stopwatch.device_seconds[len(warmup) :]
    return Outcome(
        warmup=warmup,
        samples=samples,
        stages={stage: [sample[stage] for sample in apart] for stage in prepared.stages},
        resolution=time.get_clock_info("perf_counter").resolution / launches,
        series={"device_seconds": on_device} if on_device else {},
        facts=facts,
    )


def launches_per_sample(flops: int, input_bytes: int, uses_gpu: bool) -> int:
    """From the problem alone: arms that batched differently would pay different overheads."""
    kind = "gpu" if uses_gpu else "cpu"
    share = max(flops / _FLOPS_PER_SAMPLE[kind], input_bytes / _BYTES_PER_SAMPLE[kind])
    return min(math.ceil(1 / share), _MOST_LAUNCHES) if share else 1


def cold_set(footprint: Footprint, cache_bytes: int, launches: int) -> tuple[int, int]:
    """How many copies of the weights to rotate, and how many bytes to flush before a sample."""
    cold_bytes = _COLD_SET_IN_CACHES * cache_bytes
    copies = math.ceil(cold_bytes / footprint.cold_read)
    most = min(_MOST_COPIES, max(1, _MOST_COPIED_BYTES // footprint.cold_stored))
    return (copies, 0) if copies <= most else (min(launches, most), cold_bytes)


def wait_for_quiet() -> None:
    """Thread pools spin for a while after their last task, and would slow the next arm."""
    deadline = time.monotonic() + _LONGEST_WAIT_FOR_QUIET_S
    while time.monotonic() < deadline:
        cpu_before = time.process_time()
        time.sleep(_QUIET_WINDOW_S)
        if time.process_time() - cpu_before < _QUIET_WINDOW_S / 4:
            return
