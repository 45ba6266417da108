"""Whether the numbers of a job can be used."""

from collections.abc import Mapping, Sequence
from statistics import median

from orchestrator.journal.records import Job
from orchestrator.spec.metrics import Metric

# Beyond any real measurement, and such that products and ratios of them are still numbers.
_SMALLEST, _LARGEST = 1e-30, 1e30


def vetted(job: Job, main: Metric, judged: Sequence[str], known: Mapping[str, Metric]) -> Job:
    """The job, as a failure if it claims success with numbers that have no ratio."""
    if job.status != "ok" or (fault := _fault(job, main, judged, known)) is None:
        return job
    numbers: dict[str, object] = {"warmup": [], "samples": [], "stages": {}, "series": {}}
    return job.model_copy(update={"status": "runtime_error", "cause": fault, **numbers})


def _impossible_number(job: Job, main: Metric) -> str | None:
    for name, samples in ((main.name, job.samples), *job.stages.items()):
        if not samples:
            return f"it gave no sample of {name}"
        for sample in samples:
            if not _SMALLEST <= sample <= _LARGEST:
                return f"a sample of {name} is {sample:g}, which cannot be a measurement"
    for name, readings in (("warm-up", job.warmup), *job.series.items()):
        for reading in readings:
            if not -_LARGEST <= reading <= _LARGEST:
                return f"a reading of {name} is {reading:g}, which cannot be a measurement"
    return None


def _fault(
    job: Job, main: Metric, judged: Sequence[str], known: Mapping[str, Metric]
) -> str | None:
    if (fault := _impossible_number(job, main)) or judged == (main.name,):
        return fault
    stated = {metric.name: metric for metric in job.metrics}
    for name in (name for name in judged if name != main.name):
        metric = known.get(name, stated.get(name))
        if metric is None or not job.series.get(name):
            given = ", ".join([main.name, *job.series])
            return f"plan.metrics asks for {name}, but it gave only {given}"
        if (own := stated.get(name, metric)) != metric:
            return (
                f"its {name} is in '{own.unit}' with {own.better} as better, but an earlier job's "
                f"was in '{metric.unit}' with {metric.better} as better"
            )
        typical = median(job.series[name])
        if typical < 0 or max(typical, metric.resolution) < _SMALLEST:
            return f"its {name} is {typical:g}, and a ratio needs values above 0"
    return None
