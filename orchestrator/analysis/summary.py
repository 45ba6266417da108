"""A whole result, from a tally."""

from orchestrator.analysis.comparisons import baseline_of, compare
from orchestrator.analysis.measurements import measure
from orchestrator.analysis.notes import notes
from orchestrator.analysis.result import Result
from orchestrator.analysis.tally import Tally
from orchestrator.journal.run_directory import RunDirectory


def summarise(tally: Tally) -> Result:
    manifest, out_of_budget = tally.manifest, tally.is_out_of_budget
    cases = tally.cases.values()
    comparisons = [
        compare(case, arm, manifest, out_of_budget)
        for case in cases
        for arm in case.arms
        if arm != baseline_of(case)
    ]
    return Result(
        name=manifest.name,
        margin=manifest.plan.margin,
        measurements=[
            measure(case, arm, manifest, out_of_budget) for case in cases for arm in manifest.arms
        ],
        comparisons=comparisons,
        notes=notes(tally, comparisons),
    )


def read_result(directory: RunDirectory) -> Result:
    """From the journal, which is the source of truth; result.json is only a copy."""
    return summarise(Tally(directory.read_manifest(), directory.read_jobs()))
