"""The table that the terminal shows."""

from orchestrator.reports import serving_table, verdict_table
from orchestrator.reports.html.parts import Caption, Fold, Part, Section, table
from orchestrator.reports.html.subject import Subject

PLACE = 80
_MOST_UNFOLDED_ROWS = 40


def section(subject: Subject) -> Section:
    grid = verdict_table.verdict_grid(subject.result, subject.sort)
    remarks = [*grid.legend, *verdict_table.device_remarks(subject.result)]
    parts: list[Part] = [table(grid), *(Caption(remark.text) for remark in remarks)]
    if serving := serving_table.serving_grid(subject.result, subject.sort):
        parts += [table(serving), *(Caption(remark.text) for remark in serving.legend)]
    if (count := sum(1 for _ in grid.rows)) > _MOST_UNFOLDED_ROWS:
        parts = [Fold(f"{count:,} rows", parts)]
    return Section("table", "All numbers", parts)
