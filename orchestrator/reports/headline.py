"""The answer, as one paragraph."""

from statistics import geometric_mean

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.result import Result
from orchestrator.reports.answer import answer
from orchestrator.reports.formatting import percent
from orchestrator.reports.wording import wordings
from orchestrator.vocabulary import counted


def headline(result: Result) -> str:
    return " ".join(answer(result))


def comparison_headline(compared: BeforeAfter) -> str:
    rows = compared.result.comparisons
    metric = next((row.metric for row in rows if row.speedup), "")
    speedups = [row.speedup for row in rows if row.speedup and row.metric == metric]
    failed = sum(row.verdict == "failed" for row in rows)
    failures = f", and {counted(failed, 'row')} failed" if failed else ""
    if not speedups:
        return f"No value is on both sides{failures}."
    words, mean = wordings(compared.result)[metric], geometric_mean(speedups)
    subject = "Speed" if words.is_speed else f"The {words.noun}"
    change = percent(100 * ((mean if words.is_speed or words.better == "higher" else 1 / mean) - 1))
    over = f" on average over {len(speedups):,} rows" if len(speedups) > 1 else ""
    caveat = "the runs are unpaired, so drift may explain it"
    return f"{subject} changed by {change}{over}{failures}; {caveat}."
