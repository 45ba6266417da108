"""How much of one of `plan.limits` a job has used."""

import math
from collections.abc import Mapping
from statistics import median

from orchestrator.journal.records import Job
from orchestrator.spec.metrics import Metric


def load_of(job: Job, name: str, metrics: Mapping[str, Metric], limit: float) -> float:
    """Above 1 is too much. A job that does not report the value is not shown to keep the limit.

    The main metric is the first.
    """
    values = job.samples if name == next(iter(metrics)) else job.series.get(name)
    value = median(values) if values else job.facts.get(name)
    if value is None:
        return math.inf
    if name not in metrics or metrics[name].better == "lower":
        return value / limit
    return limit / value if value > 0 else math.inf
