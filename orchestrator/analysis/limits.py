"""How much of one of `plan.limits` a job has used."""

import math
from statistics import median

from orchestrator.journal.records import Job
from orchestrator.spec.metrics import Metric


def load_of(job: Job, metric: Metric | None, main: Metric, limit: float) -> float:
    """Above 1 is too much. A job that does not report the metric is not shown to keep the limit."""
    if metric is None:
        return math.inf
    values = job.samples if metric.name == main.name else job.series.get(metric.name)
    value = median(values) if values else job.facts.get(metric.name)
    if value is None:
        return math.inf
    if metric.better == "lower":
        return value / limit
    return limit / value if value > 0 else math.inf
