"""The result of a check: which arms are right, and how closely. Its timings mean nothing."""

from collections import Counter

from orchestrator.analysis.result import Measurement, Result
from orchestrator.reports.failures import failure_remarks
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Tone
from orchestrator.vocabulary import counted

_HEADERS = [Header("arm"), Header("cases", True), Header("largest error", True), Header("result")]
_TONES: dict[str, Tone] = {"ok": "good", "unsupported": "unsure"}


def check_sheet(result: Result) -> Sheet:
    by_workload: dict[str, dict[str, list[Measurement]]] = {}
    wholes = [row for row in result.measurements if row.stage is None]
    wholes = [row for row in wholes if row.metric == wholes[0].metric]
    for row in wholes:
        arms = by_workload.setdefault(str(row.case.get("workload", "")), {})
        arms.setdefault(row.shown_as, []).append(row)
    sections = [
        (workload, [_row(arm, rows) for arm, rows in arms.items()])
        for workload, arms in by_workload.items()
    ]
    return [
        Heading(f"{result.name}: {counted(len(wholes), 'result')}, {_statuses(wholes).text}"),
        Grid(_HEADERS, sections, title_header="workload"),
        Remark("largest error: as a share of a typical output", "legend"),
        *failure_remarks(result),
    ]


def _row(arm: str, rows: list[Measurement]) -> list[Cell]:
    errors = [row.figures["relative_error"] for row in rows if "relative_error" in row.figures]
    largest = f"{max(errors):.0e}" if errors else ""
    return [Cell(arm), Cell(str(len(rows))), Cell(largest), _statuses(rows)]


def _statuses(rows: list[Measurement]) -> Cell:
    counts = Counter(row.status for row in rows)
    parts = [
        Cell(f"{count if len(counts) > 1 else 'all'} {status}", _TONES.get(status, "bad"))
        for status, count in counts.items()
    ]
    return Cell.joined(parts, ", ")
