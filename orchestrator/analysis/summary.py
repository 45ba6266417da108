"""A whole result, from a tally."""

from orchestrator.analysis.comparisons import compare
from orchestrator.analysis.measurements import measure
from orchestrator.analysis.notes import notes
from orchestrator.analysis.overall import Contest, over_all
from orchestrator.analysis.rankings import rank
from orchestrator.analysis.result import Result
from orchestrator.analysis.tails import missing_tails
from orchestrator.analysis.tally import Tally
from orchestrator.analysis.tuning import tuning_of


def summarise(tally: Tally) -> Result:
    manifest, out_of_budget = tally.manifest, tally.is_out_of_budget
    cases = tally.cases.values()
    compared = {case: list(compare(case, tally)) for case in cases}
    comparisons = [row for rows in compared.values() for row in rows]
    # A search compares two of its arms, so it cannot say which others are beaten.
    ranked, searched = ([], cases) if manifest.plan.search else (cases, [])
    tunings = [tuning_of(case, manifest, compared[case]) for case in searched if not tally.view]
    contests = [Contest(case.case.params, case, manifest) for case in ranked]
    overall, overall_rankings = over_all(contests, [tally.view])
    measurements = [row for case in cases for row in measure(case, manifest, out_of_budget)]
    return Result(
        name=manifest.name,
        margin=manifest.plan.margin,
        alpha=manifest.plan.alpha,
        metrics=list(tally.metrics.values()),
        measurements=measurements,
        comparisons=comparisons,
        rankings=[row for case in ranked for row in rank(case, manifest)],
        overall=overall,
        overall_rankings=overall_rankings,
        notes=[*notes(tally, comparisons), *missing_tails(measurements, manifest.other_metrics)],
        tunings=tunings,
        tuning=tunings[0] if len(tunings) == 1 else None,
    )
