"""An arm that is loaded for a block, and each visit to it: warm up, sample, check."""

import gc
import time
from collections.abc import Sequence
from itertools import cycle, islice
from typing import cast

from orchestrator.runners.kernel.messages import Load, Method
from orchestrator.runners.kernel.worker.audit import recheck
from orchestrator.runners.kernel.worker.batching import Batching
from orchestrator.runners.kernel.worker.case import HeldCase
from orchestrator.runners.kernel.worker.memory import growth_bytes, small_pages
from orchestrator.runners.kernel.worker.prepared import ArmError, Outputs, SelfTiming
from orchestrator.runners.kernel.worker.probe import restore, snapshot
from orchestrator.runners.kernel.worker.threads import Cores, CpuClock
from orchestrator.runners.kernel.worker.values import are_same, copy_of
from orchestrator.runners.outcome import Outcome

# On a CPU, waking threads and refilling the small caches costs a visit 0.1 to 0.4 ms, mostly in
# its first sample. That is little in a long visit, and a short sample is cheap to discard.
_VISIT_THAT_NEEDS_NO_WAKING_S = {"cpu": 0.008, "gpu": 0.1}
_CHEAP_TO_DISCARD_S = {"cpu": 0.001, "gpu": 0.02}
_VISITS_WITH_A_RECHECK = {4**power for power in range(16)}
_DEVICE_TICK_S = 0.5e-6
_ON_THE_WALL_CLOCK = (
    "not every arm is CUDA, so all were timed on the wall clock, which includes launching from "
    "Python. `device_seconds` has the time between its events."
)
_RESTORED = (
    "it changes its input {} in place, so each call got a copy that was restored beforehand, "
    "outside the timing."
)


class Resident:
    def __init__(self, case: HeldCase, request: Load) -> None:
        self._case, self._request = case, request
        self._ready = ready = case.ready(request.recipe, request.inputs, request.changed_inputs)
        self._batching = Batching.of(ready, request.method, bool(request.changed_inputs))
        self._peak_bytes = self._peak() if "peak_memory_bytes" in request.method.metrics else None
        self._arm = ready.arm.load(self._batching.copies, ready.reference.poison)
        self._times_itself = request.recipe.OWN_CLOCK == "wall" or request.method.on_device_clock
        self._pristine = snapshot(self._arm, request.changed_inputs)
        self._cpu: CpuClock | None = None
        self._rotation = cycle(range(self._batching.copies))
        self._spoilt: list[int] = []
        self._device_seconds: list[float] = []
        self._verified: Outputs | None = None
        self._error: float | None = None
        if ready.arm.may_load_lazily:  # then the first use of a copy costs more than later ones
            self._time(self._take_copies(self._batching.copies), None)
            self._arm.device_seconds()

    def visit(self, cores: Cores) -> Outcome:
        method, stages = self._request.method, self._ready.arm.stages
        self._arm.write_outputs(self._ready.reference.poison)
        self._device_seconds, series = [], {}
        gc.disable()
        try:
            with cores.watching():
                warmup = self._warm_up()
            self._cpu = cpu = CpuClock() if "cpu_seconds" in method.metrics else None
            with cores.watching():
                samples = method.sampling.measure(self._take, time.perf_counter)
            self._cpu = None
            if cpu is not None:
                series["cpu_seconds"] = [cpu.seconds / len(samples) / self._batching.launches]
            self._check()
            apart = [self._take_apart(stages) for _ in samples if stages]
            if self._request.recipe.OWN_CLOCK == "device":
                again = (self._own_time(self._next_batch(), None) for _ in samples)
                series["device_seconds"] = samples if self._times_itself else [*again]
        finally:
            gc.enable()
        self._case.visits[self._request.name] += 1
        if self._case.visits[self._request.name] in _VISITS_WITH_A_RECHECK:
            last = self._spoilt[-1]
            recheck(self._case, self._request, self._arm, self._ready, last, min(samples))
        self._case.sample_s[self._request.name] = min(samples) * self._batching.launches
        if on_device := self._device_seconds[len(warmup) :]:
            series["device_seconds"] = on_device
        if self._peak_bytes is not None:
            series["peak_memory_bytes"] = [self._peak_bytes]
        wall_tick_s = time.get_clock_info("perf_counter").resolution
        tick_s = _DEVICE_TICK_S if method.on_device_clock else wall_tick_s
        return Outcome(
            warmup=warmup,
            samples=samples,
            stages={stage: [sample[stage] for sample in apart] for stage in stages},
            resolution=tick_s / self._batching.launches,
            series=series,
            facts=self._facts(),
            caveats=self._caveats(),
            device=self._arm.ran_on,
        )

    def _warm_up(self) -> list[float]:
        """With `auto`, times settle once in a process. After that, a visit only wakes the arm."""
        method, sample_s = self._request.method, self._case.sample_s.get(self._request.name)
        if method.sampling.warmup != "auto" or sample_s is None:
            return method.sampling.warm_up(self._take, time.perf_counter)
        return [self._take()] if needs_waking(sample_s, method) else []

    def _take(self) -> float:
        seconds = self._time(self._next_batch(), None)
        if (on_device := self._arm.device_seconds()) is not None:
            self._device_seconds.append(on_device / self._batching.launches)
        return seconds

    def _take_apart(self, stages: Sequence[str]) -> dict[str, float]:
        """In their real order, so that each finds the caches as it would within the whole."""
        batch = self._next_batch()
        seconds = {stage: self._time(batch, stage) for stage in stages}
        self._arm.device_seconds()
        return seconds

    def _next_batch(self) -> list[int]:
        batch = self._take_copies(self._batching.launches)
        if self._batching.evict_bytes:
            self._arm.evict(self._batching.evict_bytes)
        return batch

    def _take_copies(self, count: int) -> list[int]:
        for copy in self._spoilt if self._pristine else ():
            restore(self._arm, self._pristine, copy)
            self._arm.finish()
        self._spoilt = list(islice(self._rotation, count))
        return self._spoilt

    def _time(self, batch: list[int], stage: str | None) -> float:
        """Of one launch."""
        cpu_before = self._cpu.now() if self._cpu else 0.0
        seconds = (self._own_time if self._times_itself else self._wall_time)(batch, stage)
        if self._cpu:
            self._cpu.seconds += self._cpu.now() - cpu_before
        return seconds

    def _own_time(self, batch: list[int], stage: str | None) -> float:
        return cast(SelfTiming, self._arm).timed(batch, stage) / len(batch)

    def _wall_time(self, batch: list[int], stage: str | None) -> float:
        start = time.perf_counter_ns()
        for copy in batch:
            self._arm.launch(copy, stage)
        self._arm.finish()
        return (time.perf_counter_ns() - start) / len(batch) / 1e9

    def _check(self) -> None:
        """What the last timed call gave. Mostly that is what the last visit gave, bit for bit."""
        reference = self._ready.reference
        if reference.is_absent:
            return
        output = self._arm.read_outputs(self._spoilt[-1])
        if self._verified is not None and are_same(output, self._verified):
            return
        output = copy_of(output)  # as it is now, though a thread may still be writing it
        try:
            error = reference.relative_error(lambda: output, self._request.recipe.tolerance)
        except ArmError as wrong:
            wrong.is_permanent = not self._may_be_a_victim()
            raise
        self._verified, self._error = output, max(error or 0.0, self._error or 0.0)

    def _may_be_a_victim(self) -> bool:
        """Of another kernel in this process, which has written into its inputs."""
        inputs = self._ready.arm.inputs
        names = {*self._arm.buffers} - {*inputs.layout.scratch, *inputs.changed}
        return self._request.recipe.company is not None and any(
            not are_same(self._arm.read(name, copy), inputs.values[name])
            for copy in self._spoilt
            for name in names
        )

    def _peak(self) -> float:
        """Of one call, with its inputs, its output and what its `setup` makes."""

        def load_and_call() -> None:
            arm = self._ready.arm.load(1, self._ready.reference.poison)
            arm.launch(0)
            arm.finish()

        load_and_call()  # for what a process does only once
        with small_pages():
            return growth_bytes(load_and_call)

    def _caveats(self) -> dict[str, str]:
        updated = self._ready.reference.updated
        changed = ", ".join(name for name in self._request.changed_inputs if name not in updated)
        caveats = {"in_place": _RESTORED.format(changed)} if changed else {}
        if self._request.recipe.OWN_CLOCK and not self._times_itself:
            caveats["wall_clock"] = _ON_THE_WALL_CLOCK
        return caveats

    def _facts(self) -> dict[str, float]:
        facts = {
            "flops": self._ready.flops or None,
            "launches": self._batching.launches,
            "weight_copies": self._batching.copies,
            "bytes": self._ready.arm.footprint.read or None,
            "warm_bytes": self._ready.arm.footprint.warm_read or None,
            "relative_error": self._error,
        }
        return {name: value for name, value in facts.items() if value is not None}


def needs_waking(sample_s: float, method: Method) -> bool:
    kind = "gpu" if method.uses_gpu else "cpu"
    visit_s = max(method.sampling.samples * sample_s, method.sampling.min_time_s)
    return visit_s < _VISIT_THAT_NEEDS_NO_WAKING_S[kind] or sample_s < _CHEAP_TO_DISCARD_S[kind]
