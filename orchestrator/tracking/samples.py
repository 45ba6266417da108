"""The journals' samples, as step series for each measurement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal, NamedTuple

from orchestrator.analysis.blocks import Quantity, samples_of
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.source import StoredRun
from orchestrator.journal.records import Job
from orchestrator.spec.metrics import Metric
from orchestrator.tracking.record import Series
from orchestrator.vocabulary import case_key

Step = Literal["sample", "block"]


class Line(NamedTuple):
    kind: Literal["samples", "warmup"]
    quantity: Quantity


@dataclass
class Trace:
    """What one arm did on one case and host, in execution order."""

    step: Step
    start_ms: int
    end_ms: int = 0
    series: dict[Line, Series] = field(default_factory=lambda: defaultdict(Series))
    _block: int = -1
    _block_ms: int = 0
    _in_block: dict[Line, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, job: Job, main: Metric) -> None:
        time_ms = int(job.started * 1000)
        self.end_ms = max(self.end_ms, time_ms + int(job.elapsed_s * 1000))
        if job.block != self._block:
            self.end_block()
            self._block, self._block_ms = job.block, time_ms
        for line, values in _lines(job, main):
            if values and self.step == "block":
                self._in_block[line] += values
            elif values:
                self.series[line].extend(values, time_ms)

    def end_block(self) -> None:
        for line, values in self._in_block.items():
            self.series[line].extend([median(values)], self._block_ms)
        self._in_block.clear()


class Traces:
    """A series only grows, whatever becomes of the sweep, since MLflow cannot take a step back.

    Rounds give far more samples than MLflow can take in, so there a step is a complete block.
    """

    def __init__(self, runs: Iterable[StoredRun]) -> None:
        self._traces: dict[tuple[str, str, str | None], Trace] = {}
        for run in runs:
            step: Step = "sample" if run.manifest.plan.rounds == 1 else "block"
            for job in run.all_jobs() if step == "sample" else run.jobs():
                key = case_key(job.case), job.arm, job.host
                if key not in self._traces:
                    self._traces[key] = Trace(step, int(job.started * 1000))
                self._traces[key].add(job, run.manifest.metric)
        for trace in self._traces.values():
            trace.end_block()
        self.end_ms = max((trace.end_ms for trace in self._traces.values()), default=0)

    def of(self, row: Measurement) -> Trace | None:
        """A case that started again on another host leaves the first host's samples behind."""
        return self._traces.get((case_key(row.case), row.arm, row.host))


def _lines(job: Job, main: Metric) -> Iterator[tuple[Line, Sequence[float]]]:
    whole = Quantity(main.name)
    stages = (Quantity(main.name, stage) for stage in job.stages)
    others = (Quantity(name) for name in job.series if name != main.name)
    for quantity in (whole, *others, *stages):
        yield Line("samples", quantity), samples_of(job, quantity, main)
    yield Line("warmup", whole), job.warmup
