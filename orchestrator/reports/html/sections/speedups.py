"""Each comparison with its interval, against the margin."""

import math
from collections.abc import Iterator, Sequence

from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports.formatting import joined, quantity, share_text
from orchestrator.reports.html.forest import (
    BASELINE_CELLS,
    Line,
    Mark,
    cells_of,
    mark_of,
    of_ratios,
)
from orchestrator.reports.html.parts import Caption, Fold, Part, Section
from orchestrator.reports.html.sections.overall import sums_up
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.rows import Row, sorted_rows_by_case
from orchestrator.reports.sheet import Cell, Header, Heading
from orchestrator.vocabulary import counted

PLACE = 12
_MOST_COMPARISONS = 400
_MOST_UNFOLDED = 24


def section(subject: Subject) -> Section | None:
    result = subject.result
    if not any(row.speedup for row in result.comparisons):
        return None
    parts = [part for name, own in subject.by_metric.items() for part in _plot(subject, name, own)]
    caption = (
        "A marker is the estimate and a line its interval, dotted if unbounded. Hollow markers "
        "have no verdict. The arms that none is shown to beat are highlighted."
    )
    if result.margin:
        caption += f" The band is ±{share_text(result.margin)}, the difference that counts as none."
    parts.append(Caption(caption))
    # The picture above has the answer, and the next ones should not be far below it.
    if len(result.comparisons) > _MOST_UNFOLDED and sums_up(subject):
        parts = [Fold(f"{len(result.comparisons):,} comparisons, one by one", parts)]
    return Section("speedups", "Speedups", parts)


def _plot(subject: Subject, metric: str, result: Result) -> Iterator[Part]:
    if not any(row.speedup for row in result.comparisons):
        return
    kept = set(map(id, _most_telling(result.comparisons)))
    groups: list[tuple[str, list[Line]]] = []
    for rows in sorted_rows_by_case(result, subject.sort):
        title = subject.case_title(rows[0].measurement.case)
        groups += _by_baseline(subject, title, rows, kept)
    names = dict.fromkeys(subject.looks[row.baseline].name for row in result.comparisons)
    headers = [Header(text, is_number=True) for text in ("value", "change")]
    yield Heading(subject.metric_title(metric))
    yield of_ratios(subject.words[metric], list(names), headers, groups, result.margin)
    if rest := len(result.comparisons) - len(kept):
        yield Caption(f"Left out: the {counted(rest, 'smallest difference')}.")


def _by_baseline(
    subject: Subject, title: str, rows: Sequence[Row], kept: set[int]
) -> Iterator[tuple[str, list[Line]]]:
    """The lines of one case. After `--pairs`, it has several baselines."""
    shown = (row.comparison for row in rows if row.comparison and id(row.comparison) in kept)
    baselines = dict.fromkeys(comparison.baseline for comparison in shown)
    for baseline in baselines:
        lines = {}
        for row in rows:
            own, comparison = row.measurement, row.comparison
            if own.arm == baseline:
                lines[own.arm, own.stage] = _line(subject, own, None)
            elif comparison and id(comparison) in kept and comparison.baseline == baseline:
                lines[own.arm, own.stage] = _line(subject, own, comparison)
        against = f"against {subject.looks[baseline].name}" * (len(baselines) > 1)
        yield joined(title, against), list(lines.values())


def _most_telling(rows: Sequence[Comparison]) -> list[Comparison]:
    """Many large gains must not crowd out a small loss."""

    def weight(row: Comparison) -> tuple[bool, float]:
        return row.verdict in ("slower", "failed"), abs(math.log(row.speedup or 1))

    gains = sorted(rows, key=lambda row: -(row.speedup or 0))[: _MOST_COMPARISONS // 4]
    ordered = [*gains, *sorted(rows, key=weight, reverse=True)]
    return list({id(row): row for row in ordered}.values())[:_MOST_COMPARISONS]


def _line(subject: Subject, own: Measurement, comparison: Comparison | None) -> Line:
    look = subject.looks[own.arm]
    mark: Mark | None = Mark(1.0)
    cells: Sequence[Cell] = BASELINE_CELLS
    if comparison:
        mark, cells = mark_of(comparison), cells_of(comparison, subject.words[own.metric])
    is_best = not own.stage and own.arm in subject.unbeaten(own.case, own.metric)
    return Line(
        joined(look.name, own.stage), look.shade, mark, [Cell(quantity(own)), *cells], is_best
    )
