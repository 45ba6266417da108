"""A source's samples in execution order, gathered for plotting."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.blocks import Stage
from orchestrator.analysis.source import Source
from orchestrator.vocabulary import Params, case_key

_MOST_SAMPLES_PER_JOB = 24
Floats = NDArray[np.float64]


def _floats() -> "array[float]":
    return array("d")


@dataclass
class Trace:
    """One arm's jobs on one case."""

    jobs: "array[float]" = field(default_factory=_floats)
    """Each job's place among the jobs of its case."""
    overall: "array[float]" = field(default_factory=_floats)
    """Each job's place among all jobs."""
    medians: "array[float]" = field(default_factory=_floats)
    sample_jobs: "array[float]" = field(default_factory=_floats)
    samples: "array[float]" = field(default_factory=_floats)

    def add(self, place: int, overall: int, samples: Sequence[float]) -> None:
        self.jobs.append(place)
        self.overall.append(overall)
        self.medians.append(median(samples))
        kept = samples[:: -(-len(samples) // _MOST_SAMPLES_PER_JOB)]
        self.samples.extend(kept)
        self.sample_jobs.extend(
            place + 0.7 * ((i + 0.5) / len(kept) - 0.5) for i in range(len(kept))
        )


@dataclass
class Panel:
    case: Params
    stage: Stage
    unit: str
    traces: dict[str, Trace] = field(default_factory=lambda: defaultdict(Trace))
    failed_jobs: list[int] = field(default_factory=list)
    job_count: int = 0
    order: str = "execution order"
    """Files do not tell when one arm ran relative to another, so their samples count from 1."""

    @property
    def unsteadiness(self) -> float:
        return max(float(np.log(trace.medians).std()) for trace in self.traces.values())


def gather(source: Source) -> list[Panel]:
    """One per case and stage that has samples, in the order of the result."""
    panels: dict[tuple[str, Stage], Panel] = {}
    for row in source.result.measurements:
        panel = panels.setdefault(
            (case_key(row.case), row.stage), Panel(row.case, row.stage, row.unit)
        )
        samples = [sample for sample in row.samples or () if sample > 0 and row.status == "ok"]
        for place, sample in enumerate(samples, start=1):
            panel.job_count, panel.order = max(panel.job_count, place), "sample"
            panel.traces[row.arm].add(place, place, [sample])
    arms = {row.arm for row in source.result.measurements}
    overall = 0
    for run in source.runs:
        for job in run.jobs():
            overall += 1
            key = case_key(job.case)
            # Repeats of one sweep are merged under other names, and have pages of their own.
            if (whole := panels.get((key, None))) is None or job.arm not in arms:
                continue
            whole.job_count += 1
            if job.status != "ok":
                whole.failed_jobs.append(whole.job_count)
                continue
            for stage, samples in ((None, job.samples), *job.stages.items()):
                if own := panels.get((key, stage)):
                    own.job_count = whole.job_count
                    own.traces[job.arm].add(whole.job_count, overall, samples)
    return [panel for panel in panels.values() if panel.traces]


def relative_to_own_median(panels: Iterable[Panel]) -> Panel:
    """All cases in one panel: each job, as a share of what is usual for its arm and case."""
    parts: dict[str, list[tuple[Floats, Floats]]] = defaultdict(list)
    for panel in panels:
        for arm, trace in panel.traces.items():
            medians = np.asarray(trace.medians)
            parts[arm].append((np.asarray(trace.overall), medians / np.median(medians)))
    merged = Panel({}, None, "×")
    for arm, own in parts.items():
        places, shares = (np.concatenate(column) for column in zip(*own, strict=True))
        order = np.argsort(places)
        jobs, values = array("d", places[order]), array("d", shares[order])
        merged.traces[arm] = Trace(jobs, jobs, values, jobs, values)
        merged.job_count = max(merged.job_count, int(places.max()))
    return merged
