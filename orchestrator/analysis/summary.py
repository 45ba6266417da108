"""A whole result, from a tally."""

from orchestrator.analysis.comparisons import compare
from orchestrator.analysis.measurements import measure
from orchestrator.analysis.notes import notes
from orchestrator.analysis.overall import Contest, over_all
from orchestrator.analysis.rankings import rank
from orchestrator.analysis.result import Result
from orchestrator.analysis.tally import Tally


def summarise(tally: Tally) -> Result:
    manifest, out_of_budget = tally.manifest, tally.is_out_of_budget
    cases = tally.cases.values()
    comparisons = [row for case in cases for row in compare(case, tally)]
    contests = [Contest(case.case.params, case, manifest) for case in cases]
    overall, overall_rankings = over_all(contests, [tally.view])
    return Result(
        name=manifest.name,
        margin=manifest.plan.margin,
        alpha=manifest.plan.alpha,
        metrics=list(tally.metrics.values()),
        measurements=[
            row
            for case in cases
            for arm in manifest.arms
            if arm.name in case.arms
            for row in measure(case, arm, manifest, out_of_budget)
        ],
        comparisons=comparisons,
        rankings=[row for case in cases for row in rank(case, manifest)],
        overall=overall,
        overall_rankings=overall_rankings,
        notes=notes(tally, comparisons),
    )
