"""A second question to results that have no blocks behind them, such as other programs' files."""

from collections.abc import Iterator, Sequence

from orchestrator.analysis.question import NamedArm, Question
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.analysis.unpaired import against_first
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import case_key


def cut(result: Result, question: Question) -> Result:
    """New pairs of arms are unpaired, and what was said of all cases together is left out."""
    rows = result.measurements
    arms = (NamedArm(r.arm, r.label or r.arm, r.backend or r.arm, r.varied or {}) for r in rows)
    cases = {case_key(row.case): row.case for row in rows}.values()
    scope = question.scope(arms, [Case(params=c, model=str(c.get("model", ""))) for c in cases])
    rows = [row for row in rows if row.arm in scope.arms and case_key(row.case) in scope.cases]
    rows.sort(key=lambda row: row.arm != scope.baseline)
    known = {
        (case_key(row.case), row.metric, row.stage, row.baseline, row.arm): row
        for row in result.comparisons
        if case_key(row.case) in scope.cases and {row.arm, row.baseline} <= set(scope.arms)
    }
    comparisons = list(known.values())
    if scope.baseline or scope.pairs:
        comparisons = [
            known.get((case_key(row.case), row.metric, row.stage, row.baseline, row.arm), row)
            for row in _unpaired(rows, scope.pairs)
        ]
    changes = {"measurements": rows, "comparisons": comparisons, "tunings": [], "tuning": None}
    return result.model_copy(
        update=changes | {"rankings": [], "overall": [], "overall_rankings": []}
    )


def _unpaired(rows: Sequence[Measurement], pairs: bool) -> Iterator[Comparison]:
    alike: dict[tuple[str, str, str | None], list[Measurement]] = {}
    for row in rows:
        alike.setdefault((case_key(row.case), row.metric, row.stage), []).append(row)
    for own in alike.values():
        yield from against_first(own)
        working = [row for row in own if row.status == "ok"]
        for first in range(1, len(working) - 1) if pairs else ():
            yield from against_first(working[first:])
