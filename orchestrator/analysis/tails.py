"""A p99 that no single job has enough values for, from those of all jobs together.

A metric such as `ttft_p99_seconds` is the tail of the one without `_p99` in its name.
"""

from collections.abc import Iterable, Iterator, Sequence

from orchestrator.analysis.blocks import Visit
from orchestrator.analysis.result import Measurement, Note
from orchestrator.journal.records import Job
from orchestrator.spec.metrics import Metric
from orchestrator.stats.tails import FEWEST_FOR_P99, p99

_P99 = "_p99"


def tails_of(metrics: Iterable[Metric]) -> dict[str, str]:
    return {each.name: each.name.replace(_P99, "") for each in metrics if _P99 in each.name}


def spare_values(job: Job, tails: dict[str, str]) -> dict[str, list[float]] | None:
    """By each tail that the job lacks."""
    lacking = (tail for tail in tails if tail not in job.series and tails[tail] in job.series)
    return {tail: job.series[tails[tail]] for tail in lacking} or None


def pooled_tails(visits: Sequence[Visit]) -> dict[str, float]:
    pools: dict[str, list[float]] = {}
    for visit in visits:
        for tail, values in (visit.spare_values or {}).items():
            pools.setdefault(tail, []).extend(values)
    return {tail: value for tail, values in pools.items() if (value := p99(values)) is not None}


def missing_tails(rows: Sequence[Measurement], metrics: Iterable[Metric]) -> Iterator[Note]:
    figures = [row.figures for row in rows]
    names = [
        tail
        for tail, whole in tails_of(metrics).items()
        if any(whole in own and tail not in own for own in figures)
    ]
    if names:
        text = (
            f"Where {' or '.join(names)} is missing, there were too few requests for a p99, which "
            f"needs {FEWEST_FOR_P99} values. Give the shape more `requests`, or the run more time."
        )
        yield Note(kind="few_requests", text=text)
