"""Filling the page's template."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import islice
from typing import Any

import jinja2
import yaml

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.changes import flatten
from orchestrator.analysis.matrix import Matrix, build_matrix
from orchestrator.analysis.result import Measurement, Result
from orchestrator.analysis.source import Source
from orchestrator.reports import formatting, verdict_table
from orchestrator.reports.compare_table import changes_sheet, delta_grid
from orchestrator.reports.failures import failure_groups
from orchestrator.reports.headline import comparison_headline, headline
from orchestrator.reports.html import drawing, samples
from orchestrator.reports.html.forest import draw_forest
from orchestrator.reports.html.timeline import draw_timeline
from orchestrator.reports.html.values import draw_values
from orchestrator.reports.matrix_table import matrix_grid, matrix_remarks
from orchestrator.reports.rows import Sort
from orchestrator.reports.sheet import Grid, printable
from orchestrator.vocabulary import case_key, counted, describe

_MOST_PANELS = 12
_MOST_POINTS = 2400
"""In all panels together, and as many again in the overview."""
_MOST_ROWS = 1000
_MOST_FAILURES = 100
_MOST_EXCERPTS = 10
_MOST_MATRIX_ARMS = 24


def source_page(source: Source, sort: Sort = "config", matrix: Matrix | None = None) -> str:
    result = source.result
    looks = _looks(result)
    grid = verdict_table.verdict_grid(result, sort)
    is_wanted = matrix is not None or (len(looks) > 1 and len(grid.sections) > 1)
    if matrix is None and len(looks) <= _MOST_MATRIX_ARMS:
        matrix = build_matrix(result)
    with drawing.styled():
        plots = {"forest": draw_forest(result, looks), **_sample_plots(source, looks)}
        if matrix and not plots["forest"]:
            plots["values"] = draw_values(matrix, looks)
            plots["value_looks"] = [looks[arm] for arm in matrix.arms]
    matrix = matrix if is_wanted else None
    manifests = [run.manifest for run in source.runs]
    return _fill(
        result,
        title=verdict_table.result_title(result),
        headline=headline(result),
        facts=_facts(source),
        is_finished=source.is_finished,
        matrix=matrix and matrix_grid(matrix, names_leaders=False),
        matrix_remarks=list(matrix_remarks(matrix, names_leaders=False)) if matrix else [],
        table=grid,
        table_remarks=[*grid.legend, *verdict_table.device_remarks(result)],
        system={key: formatting.fact(key, value) for key, value in _system(source).items()},
        commands=list(dict.fromkeys(shlex.join(manifest.command) for manifest in manifests)),
        config=source.config and yaml.safe_dump(source.config, sort_keys=False, allow_unicode=True),
        **plots,
    )


def comparison_page(compared: BeforeAfter) -> str:
    result = compared.result
    later = [row for row in result.measurements if row.side == "after"]
    with drawing.styled():
        forest = draw_forest(result, _looks(result.model_copy(update={"measurements": later})))
    return _fill(
        result,
        title=result.name,
        headline=comparison_headline(compared),
        facts=[f"before: {compared.before.path}", f"after: {compared.after.path}"],
        is_finished=True,
        changes=changes_sheet(compared),
        forest=forest,
        table=delta_grid(compared),
    )


def _looks(result: Result) -> dict[str, drawing.Look]:
    names = {row.arm: row.label or row.arm for row in result.measurements}
    return drawing.looks(names | {r.arm: r.arm for r in result.comparisons if r.arm not in names})


def _sample_plots(source: Source, looks: Mapping[str, drawing.Look]) -> dict[str, Any]:
    panels = samples.gather(source)
    wholes = [panel for panel in panels if panel.stage is None]
    overview = None
    if source.runs and len(wholes) > 1:
        overview = draw_timeline(samples.relative_to_own_median(wholes), looks, _MOST_POINTS)
    shown = panels
    if len(panels) > _MOST_PANELS:
        shown = sorted(panels, key=lambda panel: -panel.unsteadiness)[: _MOST_PANELS // 2]
    shared = formatting.shared_params(row.case for row in source.result.measurements)
    return {
        "looks": [look for arm, look in looks.items() if any(arm in p.traces for p in panels)],
        "overview": overview,
        "panel_count": len(panels),
        "is_from_journal": bool(source.runs),
        "panels": [
            (
                " · ".join(filter(None, (formatting.case_title(panel.case, shared), panel.stage))),
                draw_timeline(panel, looks, _MOST_POINTS // len(shown)),
            )
            for panel in shown
        ],
    }


def _facts(source: Source) -> list[str]:
    rows = source.result.measurements
    facts = [
        counted(len({row.arm for row in rows}), "arm"),
        counted(len({case_key(row.case) for row in rows if row.value or not row.source}), "case"),
    ]
    if files_read := {row.source for row in rows if row.source}:
        facts.append(f"read from {counted(len(files_read), 'file')}")
    if source.runs:
        manifest = source.runs[0].manifest
        facts.append(f"{manifest.plan.order} order")
        facts.append(f"{manifest.created:%Y-%m-%d %H:%M %Z}")
    if hosts := dict.fromkeys(row.host for row in rows if row.host):
        facts.append(f"on {', '.join(hosts)}")
    return facts


def _system(source: Source) -> dict[str, Any]:
    arms = {arm.name: arm.identity for run in source.runs for arm in run.manifest.arms}
    return flatten(source.system) | flatten(arms, "arms.")


def _first_rows(grid: Grid) -> tuple[Grid, int]:
    """And how many are left out."""
    sections, room = [], _MOST_ROWS
    for title, rows in grid.sections:
        if room > 0:
            sections.append((title, list(islice(rows, room))))
        room -= len(rows)
    shown = Grid(grid.headers, sections, grid.title_header)
    is_flat = all(len(rows) == 1 for _, rows in sections)
    return shown.flattened() if is_flat else shown, max(-room, 0)


def _by_excerpt(group: Sequence[Measurement]) -> dict[str, list[str]]:
    """The files or cases in which each of the first few excerpts was seen."""
    places: dict[str, list[str]] = {}
    for row in group[:_MOST_FAILURES]:
        places.setdefault(row.excerpt or "", []).append(row.source or describe(row.case))
    return dict(islice(places.items(), _MOST_EXCERPTS))


def _fill(result: Result, **content: Any) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    failures = failure_groups(result)
    page = environment.from_string(template).render(
        verdicts=Counter(row.verdict for row in result.comparisons).most_common(),
        margin=result.margin,
        notes=result.notes,
        failures=[(group, _by_excerpt(group)) for group in failures[:_MOST_FAILURES]],
        failure_count=len(failures),
        first_rows=_first_rows,
        describe=describe,
        pieces=drawing.pieces,
        **content,
    )
    return printable(page)
