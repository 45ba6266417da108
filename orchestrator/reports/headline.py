"""The answer, as one paragraph."""

from statistics import geometric_mean

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.result import Result
from orchestrator.reports.answer import answer
from orchestrator.reports.formatting import percent
from orchestrator.vocabulary import counted


def headline(result: Result) -> str:
    return " ".join(answer(result))


def comparison_headline(compared: BeforeAfter) -> str:
    rows = compared.result.comparisons
    speedups = [row.speedup for row in rows if row.speedup]
    failed = sum(row.verdict == "failed" for row in rows)
    failures = f", and {counted(failed, 'row')} failed" if failed else ""
    if not speedups:
        return f"No value is on both sides{failures}."
    change = percent(100 * (geometric_mean(speedups) - 1))
    over = f" on average over {len(speedups):,} rows" if len(speedups) > 1 else ""
    caveat = "the runs are unpaired, so drift may explain it"
    return f"Speed changed by {change}{over}{failures}; {caveat}."
