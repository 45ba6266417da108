"""One job in the worker: load, verify, wait for quiet, warm up, sample."""

import gc
import math
import time
from itertools import cycle, islice
from typing import Any

from orchestrator.runners.kernel.messages import RunJob
from orchestrator.runners.kernel.prepared import LoadedArm, PreparedArm
from orchestrator.runners.kernel.verify import poisoned_output, relative_error
from orchestrator.runners.outcome import Outcome
from orchestrator.workloads.interface import Problem

_COLD_SET_IN_CACHES = 3
_MOST_COPIES = 256
_MOST_LAUNCHES = 64
# About half a millisecond of a good kernel, beside which waiting for the device is small.
_FLOPS_PER_SAMPLE = {"cpu": 2**25, "gpu": 2**30}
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
        if self._evict_bytes:
            self._arm.evict(self._evict_bytes)
        batch = list(islice(self._rotation, self._launches))
        start = time.perf_counter_ns()
        for copy in batch:
            self._arm.launch(copy)
        self._arm.finish()
        elapsed_ns = time.perf_counter_ns() - start
        if (on_device := self._arm.device_seconds()) is not None:
            self.device_seconds.append(on_device / self._launches)
        return elapsed_ns / self._launches / 1e9


def run_job(problem: Problem[Any], prepared: PreparedArm, request: RunJob) -> Outcome:
    launches = request.launches or launches_per_sample(problem.flops, request.sweep_uses_gpu)
    copies, evict_bytes = 1, 0
    if request.cold:
        copies, evict_bytes = cold_set(prepared.weight_bytes, prepared.cache_bytes, launches)

    arm = prepared.load(copies, poisoned_output(problem))
    tolerance = request.tolerance or problem.tolerance
    arm.launch(0)
    arm.finish()
    arm.device_seconds()
    error = relative_error(problem, arm.read_output(), tolerance)

    wait_for_quiet()
    stopwatch = _Stopwatch(arm, copies, launches, evict_bytes)
    gc.disable()
    try:
        warmup = request.sampling.warm_up(stopwatch.take, time.perf_counter)
        samples = request.sampling.measure(stopwatch.take, time.perf_counter)
    finally:
        gc.enable()
    # Again, for a kernel that spoils its inputs or has a race.
    error = max(error, relative_error(problem, arm.read_output(), tolerance))

    on_device = stopwatch.device_seconds[len(warmup) :]
    return Outcome(
        warmup=warmup,
        samples=samples,
        resolution=time.get_clock_info("perf_counter").resolution / launches,
        series={"device_seconds": on_device} if on_device else {},
        facts={
            "flops": problem.flops,
            "bytes": prepared.weight_bytes + prepared.activation_bytes,
            "relative_error": error,
            "launches": launches,
            "weight_copies": copies,
        },
    )


def launches_per_sample(flops: int, uses_gpu: bool) -> int:
    """From the problem alone: arms that batched differently would pay different overheads."""
    return min(math.ceil(_FLOPS_PER_SAMPLE["gpu" if uses_gpu else "cpu"] / flops), _MOST_LAUNCHES)


def cold_set(weight_bytes: int, cache_bytes: int, launches: int) -> tuple[int, int]:
    """How many copies of the weights to rotate, and how many bytes to flush before a sample."""
    cold_bytes = _COLD_SET_IN_CACHES * cache_bytes
    copies = math.ceil(cold_bytes / weight_bytes)
    return (copies, 0) if copies <= _MOST_COPIES else (launches, cold_bytes)


def wait_for_quiet() -> None:
    """Thread pools spin for a while after their last task, and would slow the next arm."""
    deadline = time.monotonic() + _LONGEST_WAIT_FOR_QUIET_S
    while time.monotonic() < deadline:
        cpu_before = time.process_time()
        time.sleep(_QUIET_WINDOW_S)
        if time.process_time() - cpu_before < _QUIET_WINDOW_S / 4:
            return
