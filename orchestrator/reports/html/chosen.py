"""A source cut down to the rows and columns of a matrix, so that the whole page speaks of those."""

from dataclasses import replace

from orchestrator.analysis.matrix import Matrix
from orchestrator.analysis.source import Source
from orchestrator.vocabulary import case_key


def as_chosen(source: Source, matrix: Matrix) -> Source:
    result = source.result
    cells = [
        own
        for row in matrix.rows
        for by_arm in (row.failures, *(test.by_arm for test in row.tests))
        for own in by_arm.values()
    ]
    cases = {case_key(own.case) for own in cells}
    measurements = [
        row.model_copy(update={"label": matrix.arms[row.arm]})
        for row in result.measurements
        if row.arm in matrix.arms and case_key(row.case) in cases
    ]
    update: dict[str, object] = {"measurements": measurements}
    if len(measurements) < len(result.measurements):
        update |= {"overall": [], "overall_rankings": []}
        # An arm that is shown may have been beaten only by one that is not.
        update["rankings"] = [
            row.model_copy(update={"order": [arm for arm in row.order if arm in matrix.arms]})
            for row in result.rankings
            if case_key(row.case) in cases and set(row.best) <= matrix.arms.keys()
        ]
        update["comparisons"] = [
            row
            for row in result.comparisons
            if {row.arm, row.baseline} <= matrix.arms.keys() and case_key(row.case) in cases
        ]
    return replace(source, result=result.model_copy(update=update))
