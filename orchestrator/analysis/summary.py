"""A whole result, from a tally."""

from orchestrator.analysis.comparisons import compare
from orchestrator.analysis.measurements import measure
from orchestrator.analysis.notes import notes
from orchestrator.analysis.result import Result
from orchestrator.analysis.tally import Tally


def summarise(tally: Tally) -> Result:
    manifest, out_of_budget = tally.manifest, tally.is_out_of_budget
    cases = tally.cases.values()
    comparisons = [row for case in cases for row in compare(case, manifest, out_of_budget)]
    return Result(
        name=manifest.name,
        margin=manifest.plan.margin,
        measurements=[
            row
            for case in cases
            for arm in manifest.arms
            if arm.name in case.arms
            for row in measure(case, arm, manifest, out_of_budget)
        ],
        comparisons=comparisons,
        notes=notes(tally, comparisons),
    )
