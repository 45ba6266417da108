"""The journals' samples, as step series for each measurement."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.analysis.result import Measurement
from orchestrator.analysis.source import StoredRun
from orchestrator.journal.records import Job
from orchestrator.tracking.record import Series
from orchestrator.vocabulary import case_key


@dataclass
class Trace:
    """What one arm did on one case and host, in execution order."""

    start_ms: int
    end_ms: int
    series: dict[str | None, dict[str, Series]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Series))
    )
    """By stage, then by metric key."""

    def add(self, job: Job, metric: str) -> None:
        time_ms = int(job.started * 1000)
        self.end_ms = max(self.end_ms, time_ms + int(job.elapsed_s * 1000))
        for stage, key, values in [
            (None, f"samples.{metric}", job.samples),
            (None, f"warmup.{metric}", job.warmup),
            *((None, f"samples.{name}", values) for name, values in job.series.items()),
            *((stage, f"samples.{metric}", values) for stage, values in job.stages.items()),
        ]:
            if values:
                self.series[stage][key].extend(values, time_ms)


class Traces:
    def __init__(self, runs: Iterable[StoredRun]) -> None:
        self.job_count = 0
        self.end_ms = 0
        self._traces: dict[tuple[str, str, str | None], Trace] = {}
        for run in runs:
            for job in run.jobs():
                time_ms = int(job.started * 1000)
                key = case_key(job.case), job.arm, job.host
                if key not in self._traces:
                    self._traces[key] = Trace(time_ms, time_ms)
                self._traces[key].add(job, run.manifest.metric.name)
                self.job_count += 1
                self.end_ms = max(self.end_ms, self._traces[key].end_ms)

    def of(self, row: Measurement) -> Trace | None:
        """A case that started again on another host leaves the first host's samples behind."""
        return self._traces.get((case_key(row.case), row.arm, row.host))
