"""The sections of `compare`'s page. Losses come first, and right is better for every metric."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.pairing import Pair
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.unpaired import are_tied, compare_unpaired, spread
from orchestrator.reports.compare_table import changes_sheet
from orchestrator.reports.formatting import joined, quantity, share_text, status_text
from orchestrator.reports.html.forest import Forest, Line, Mark
from orchestrator.reports.html.looks import Look, looks
from orchestrator.reports.html.parts import (
    MOST_ROWS,
    Caption,
    Part,
    Section,
    first_rows,
    parts_of,
)
from orchestrator.reports.html.plots import curves
from orchestrator.reports.html.sections import failures
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.sheet import Cell, Header, Tone
from orchestrator.vocabulary import counted

_GROUPS: dict[str, Tone] = {
    "fails now": "bad",
    "worse": "bad",
    "better": "good",
    "works now": "good",
    "inside the noise or the margin": "same",
    "still fails": "dim",
    "only before": "dim",
    "only after": "dim",
}
_CAPTION = (
    "A marker is after against before, and a line what the spread of both sides allows. It cannot "
    "allow for drift between them."
)


def comparison_counts(compared: BeforeAfter) -> list[Cell]:
    """How many rows came to each end, since a mean can hide a loss."""
    counts = Counter(_outcome(pair, compared.result.margin or 0) for pair in compared.pairs)
    return [Cell(f"{name}: {counts[name]:,}", _GROUPS[name]) for name in _GROUPS if counts[name]]


def comparison_sections(compared: BeforeAfter) -> list[Section]:
    both = Subject(replace(compared.after, result=compared.result, runs=()))
    later = [row for row in compared.result.measurements if row.side == "after"]
    after = compared.result.model_copy(update={"measurements": later})
    own_looks = looks({pair.row.arm: pair.row.shown_as for pair in compared.pairs})
    sections = (
        Section("results", "Results", list(_results(compared, both, own_looks))),
        Section("changes", "What changed", list(parts_of(changes_sheet(compared)))),
        curves.curves(both, _looks_of_sides(compared, own_looks), marks_best=False),
        failures.section(Subject(replace(both.source, result=after))),
    )
    return [section for section in sections if section and section.parts]


def _looks_of_sides(compared: BeforeAfter, own: dict[str, Look]) -> dict[str, Look]:
    """An arm has one colour, and its earlier side a dotted line."""
    rows, found = iter(compared.result.measurements), {}
    for pair in compared.pairs:
        for row in (next(rows) for side in pair if side):
            name, is_earlier = row.shown_as, row.side == "before"
            found[row.arm] = replace(own[pair.row.arm], name=name, is_earlier=is_earlier)
    return found


def _results(compared: BeforeAfter, both: Subject, own_looks: dict[str, Look]) -> Iterator[Part]:
    margin = compared.result.margin or 0
    groups: dict[str, list[Line]] = {name: [] for name in _GROUPS}
    for pair in compared.pairs:
        row, look = pair.row, own_looks[pair.row.arm]
        group, mark, change = _outcome(pair, margin), None, ""
        if pair.before and pair.after and pair.before.value and pair.after.value:
            ratio = compare_unpaired(pair.before, pair.after)
            mark = Mark(ratio.speedup or 1, ratio.low, ratio.high)
            change = both.words[row.metric].change(ratio)
        arm = look.name if len(own_looks) > 1 else None
        name = joined(both.case_title(row.case), arm, both.metric_title(row.metric), row.stage)
        cells = [_side(pair.before), _side(pair.after, "→ "), Cell(change, _GROUPS[group])]
        groups[group].append(Line(name or look.name, look.shade, mark, cells))
    for name, sign in (("worse", 1), ("better", -1), ("inside the noise or the margin", 1)):
        groups[name].sort(key=lambda line: sign * line.mark.at if line.mark else 0)
    titled = [(f"{name.capitalize()}: {len(own):,}", own) for name, own in groups.items() if own]
    shown, rest = first_rows(titled, MOST_ROWS)
    if shown:
        headers = [Header(text, is_number=True) for text in ("before", "after", "change")]
        yield Forest("", "after against before; right is better", headers, shown, margin)
        yield Caption(f"{_CAPTION} The band is ±{share_text(margin)}, the margin.")
    if rest:
        yield Caption(f"Left out: {counted(rest, 'more row')}. `--format csv` has them all.")


def _outcome(pair: Pair, margin: float) -> str:
    old, new = pair
    if old is None or new is None:
        return "only before" if new is None else "only after" if new.value else "fails now"
    if not (old.value and new.value):
        return "works now" if new.value else "fails now" if old.value else "still fails"
    if are_tied(old, new, margin):
        return "inside the noise or the margin"
    return "better" if (new.value > old.value) == (new.better == "higher") else "worse"


def _side(row: Measurement | None, opening: str = "") -> Cell:
    if row is None:
        return Cell(f"{opening}—", "dim")
    if not row.value:
        return Cell(opening + status_text(row.status), "bad")
    parts = [Cell(opening + quantity(row, 4))]
    if (share := spread(row)) is not None:
        parts.append(Cell(f"±{share:.1%}", "dim"))
    return Cell.joined(parts, " ")
