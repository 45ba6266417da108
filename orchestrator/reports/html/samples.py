"""A source's samples in execution order, gathered for plotting."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.blocks import Quantity, samples_of
from orchestrator.analysis.result import Measurement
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
    counts: "array[float]" = field(default_factory=_floats)
    """How many of each job's samples are kept."""
    samples: "array[float]" = field(default_factory=_floats)

    def add(self, place: int, overall: int, samples: Sequence[float]) -> None:
        self.jobs.append(place)
        self.overall.append(overall)
        self.medians.append(median(samples))
        kept = samples[:: -(-len(samples) // _MOST_SAMPLES_PER_JOB)]
        self.counts.append(len(kept))
        self.samples.extend(kept)

    @property
    def sample_places(self) -> Floats:
        """A job's samples are spread around its place."""
        counts = np.asarray(self.counts, dtype=int)
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        offsets = 0.7 * ((within + 0.5) / np.repeat(counts, counts) - 0.5)
        return np.asarray(np.repeat(self.jobs, counts) + offsets, dtype=np.float64)


@dataclass
class Panel:
    case: Params
    quantity: Quantity
    rows: list[Measurement] = field(default_factory=list)
    """Empty if the samples are relative."""
    traces: dict[str, Trace] = field(default_factory=lambda: defaultdict(Trace))
    failed_jobs: list[int] = field(default_factory=list)
    job_count: int = 0
    order: str = "jobs, in execution order"
    """Files do not tell when one arm ran relative to another, so their samples count from 1."""

    @property
    def unsteadiness(self) -> float:
        return max(float(np.log(trace.medians).std()) for trace in self.traces.values())


def gather(source: Source) -> list[Panel]:
    """One per case and quantity that has samples, in the order of the result."""
    panels: dict[str, dict[Quantity, Panel]] = {}
    arms: dict[str, set[str]] = defaultdict(set)
    for row in source.result.measurements:
        key, quantity = case_key(row.case), Quantity(row.metric, row.stage)
        panel = panels.setdefault(key, {}).setdefault(quantity, Panel(row.case, quantity))
        panel.rows.append(row)
        arms[key].add(row.arm)
        samples = [sample for sample in row.samples or () if sample > 0 and row.status == "ok"]
        for place, sample in enumerate(samples, start=1):
            panel.job_count, panel.order = max(panel.job_count, place), "sample"
            panel.traces[row.arm].add(place, place, [sample])
    jobs = ((run, job) for run in source.runs for job in run.jobs())
    for overall, (run, job) in enumerate(jobs, start=1):
        # Repeats of one sweep are merged under other names, and have pages of their own.
        if job.arm not in arms[key := case_key(job.case)]:
            continue
        for quantity, panel in panels[key].items():
            panel.job_count += 1
            if job.status != "ok":
                panel.failed_jobs.append(panel.job_count)
            elif found := samples_of(job, quantity, run.manifest.metric):
                if step := run.tally.metrics[quantity.metric].resolution:
                    found = [max(sample, step) for sample in found]
                panel.traces[job.arm].add(panel.job_count, overall, found)
    return [panel for own in panels.values() for panel in own.values() if panel.traces]


def relative_to_own_median(panels: Sequence[Panel]) -> Panel:
    """All cases in one panel: each job, as a share of what is usual for its arm and case."""
    parts: dict[str, list[tuple[Floats, Floats]]] = defaultdict(list)
    for panel in panels:
        for arm, trace in panel.traces.items():
            medians = np.asarray(trace.medians)
            parts[arm].append((np.asarray(trace.overall), medians / np.median(medians)))
    merged = Panel({}, panels[0].quantity)
    for arm, own in parts.items():
        places, shares = (np.concatenate(column) for column in zip(*own, strict=True))
        order = np.argsort(places)
        jobs, values = array("d", places[order]), array("d", shares[order])
        merged.traces[arm] = Trace(jobs, jobs, values, array("d", [1] * len(jobs)), values)
        merged.job_count = max(merged.job_count, int(places.max()))
    return merged
