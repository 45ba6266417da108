"""Each kind of report, in each format."""

import json
import sys
from pathlib import Path
from typing import get_args

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.matrix import Matrix
from orchestrator.analysis.merged import MISSING_JOB
from orchestrator.analysis.notes import ACROSS_DEVICES, SCOPE
from orchestrator.analysis.source import Source
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports import matrix_table
from orchestrator.reports.bisection import bisection_sheet
from orchestrator.reports.check_table import check_sheet
from orchestrator.reports.compare_table import compare_sheet
from orchestrator.reports.conclusion import answer_sheet, next_steps, summary_sheet
from orchestrator.reports.markdown import render_markdown, sheet_as_markdown
from orchestrator.reports.rows import Sort
from orchestrator.reports.sheet import Remark, Sheet
from orchestrator.reports.spreadsheet import records_as_csv, render_csv
from orchestrator.reports.terminal import make_console, natural_width, print_sheet
from orchestrator.reports.verdict_table import verdict_sheet

FORMATS = ("table", "markdown", "json", "csv", "html")
REPORT_FILES = {"result.json": "json", "report.md": "markdown", "report.html": "html"}
SORTS = get_args(Sort)
# Those that explain an empty cell, a tie or a lead.
_MATRIX_NOTES = (MISSING_JOB, "undecided", ACROSS_DEVICES, SCOPE)


def print_source(source: Source, format: str, sort: Sort = "config") -> None:
    is_check = all(config.get("check") for config in source.job_configs or [source.config])
    if format in ("table", "markdown") and is_check:
        print_text(check_sheet(source.result), format)
    elif format == "table" and source.result.bisection:
        print_text(bisection_sheet(source, answer_first=False), format)
    elif format == "table":
        result = source.result  # a terminal shows the end, so the answer comes last
        sheet = [*verdict_sheet(result, sort), *summary_sheet(result), *answer_sheet(result)]
        print_text([*sheet, *next_steps(source)], format)
    else:
        sys.stdout.write(_render(source, format, sort))


def write_reports(source: Source, sort: Sort, is_draft: bool = False) -> None:
    """The quick ones first, so that an interrupt costs the least."""
    directory = RunDirectory(source.path)
    for name, format in REPORT_FILES.items():
        directory.write(name, _render(source, format, sort, is_draft))


def print_matrix(source: Source, matrix: Matrix, format: str, sort: Sort = "config") -> None:
    if format == "html":
        from orchestrator.reports.html.page import source_page

        sys.stdout.write(source_page(source, sort, matrix))
    elif format == "json":
        records = list(matrix_table.matrix_records(matrix))
        print_json(source.result.model_dump(mode="json") | {"matrix": records})
    elif format == "csv":
        sys.stdout.write(records_as_csv(matrix_table.flat_matrix_records(matrix)))
    else:
        grid, console = matrix_table.matrix_grid(matrix), make_console()
        if format == "table" and console.is_terminal and natural_width(grid) > console.width:
            grid = matrix_table.tall_matrix_grid(matrix)
        gaps = [Remark(n.text, "warning") for n in source.result.notes if n.kind in _MATRIX_NOTES]
        remarks = [*matrix_table.matrix_remarks(matrix), *gaps]
        print_text([*([grid] if grid.headers else []), *remarks], format)


def write_curves(source: Source, chosen: Matrix, path: Path) -> None:
    from orchestrator.reports.html.chosen import as_chosen
    from orchestrator.reports.html.picture import save_curves
    from orchestrator.reports.html.subject import Subject

    save_curves(Subject(as_chosen(source, chosen)), path)


def print_comparison(compared: BeforeAfter, format: str) -> None:
    if format == "html":
        from orchestrator.reports.html.page import comparison_page

        sys.stdout.write(comparison_page(compared))
    elif format == "json":
        print(compared.result.model_dump_json(indent=2))
    elif format == "csv":
        sys.stdout.write(render_csv(compared.result))
    else:
        print_text(compare_sheet(compared), format)


def print_text(sheet: Sheet, format: str) -> None:
    if format == "markdown":
        sys.stdout.write(sheet_as_markdown(sheet))
    else:
        print_sheet(make_console(), sheet)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def _render(source: Source, format: str, sort: Sort, is_draft: bool = False) -> str:
    if format == "html":
        from orchestrator.reports.html.page import source_page  # matplotlib is slow to import

        return source_page(source, sort, is_draft=is_draft)
    if format == "json":
        return source.result.model_dump_json(indent=2) + "\n"
    if format == "csv":
        return render_csv(source.result, sort)
    if source.result.bisection:
        return sheet_as_markdown(bisection_sheet(source, answer_first=True))
    return render_markdown(source.result, sort, next_steps(source))
