"""Before and after: what changed, then a delta for each row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from orchestrator.analysis.before_after import BeforeAfter, delta_pct
from orchestrator.analysis.changes import Change
from orchestrator.analysis.pairing import Pair
from orchestrator.analysis.result import OF_THE_MACHINE, Measurement
from orchestrator.analysis.source import Source
from orchestrator.analysis.unpaired import spread
from orchestrator.reports import formatting
from orchestrator.reports.failures import failure_remarks
from orchestrator.reports.formatting import joined
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Tone
from orchestrator.reports.wording import Wording, listed, noun_of, other_metrics
from orchestrator.vocabulary import describe

_ALL_DIGITS = 15
_LONGEST_WHOLE = 40
_HASH = re.compile(r"[0-9a-f]{40,}")
_RECORDED_BY: dict[tuple[bool, ...], str] = {
    (False, False): "neither side records it",
    (True, False): "only the earlier side records it",
    (False, True): "only the later side records it",
    (True, True): "the sides record it in different ways",
}
_LEGEND = Remark(
    "±: half of a sweep's interval, or the standard deviation that a file states", "legend"
)


def compare_sheet(compared: BeforeAfter) -> Sheet:
    shared = formatting.shared_params(pair.row.case for pair in compared.pairs)
    grid = delta_grid(compared)
    later = [row for row in compared.result.measurements if row.side == "after"]
    failures = failure_remarks(compared.result.model_copy(update={"measurements": later}))
    return [
        Heading(f"What changed from {compared.before.path} to {compared.after.path}"),
        *changes_sheet(compared),
        Heading(f"Results: {describe(shared)}" if shared else "Results"),
        *[grid] * bool(compared.pairs),
        *[_LEGEND] * any(header.text == "±" for header in grid.headers),
        *(failure._replace(excerpt=None) for failure in failures),
        *(Remark(note.text, "warning") for note in compared.result.notes),
    ]


def changes_sheet(compared: BeforeAfter) -> Sheet:
    changes = compared.result.changes
    sections = [
        (area, [_change_row(change) for change in changes if change.area == area])
        for area in ("machine", "config")
    ]
    grid = Grid(
        [Header("setting"), Header("before"), Header("after")],
        [section for section in sections if section[1]],
        title_header="area",
    )
    return [*[grid] * bool(changes), *_unchanged(compared)]


def delta_grid(compared: BeforeAfter) -> Grid:
    shared = formatting.shared_params(pair.row.case for pair in compared.pairs)
    sections: dict[str, list[list[Cell]]] = {}
    figures = other_metrics(compared.result)
    pairs = [each for pair in compared.pairs for each in (pair, *_figure_pairs(pair, figures))]
    has_metrics = len({pair.row.metric for pair in pairs}) > 1
    judged = {row.metric for row in compared.result.comparisons}
    for pair in pairs:
        row = pair.row
        test = "" if "test" in shared else str(row.case.get("test", ""))
        title = formatting.case_title(row.case, shared | {"test": test})
        name = joined(row.shown_as, row.stage)
        unit, factor = formatting.display_unit(row.unit, filter(None, pair))
        sections.setdefault(title, []).append(
            [
                Cell(name),
                Cell(test),
                Cell(noun_of(row.metric) * has_metrics),
                *_side(pair.before, factor),
                *_side(pair.after, factor),
                Cell(unit, "dim"),
                *_outcome(pair, row.metric in judged),
            ]
        )
    numbers = [Header(text, is_number=True) for text in ("before", "±", "after", "±")]
    headers = [Header("arm"), Header("test"), Header("metric"), *numbers, Header("unit")]
    headers += [Header("delta", is_number=True), Header("verdict")]
    return Grid(headers, list(sections.items())).without_empty_columns()


def _figure_pairs(pair: Pair, metrics: Sequence[Wording]) -> Iterator[Pair]:
    """Rows for the metrics that both sides have only as figures."""
    sides = list(filter(None, pair))
    for words in metrics if len(sides) == 2 else ():
        if all(words.metric in side.figures for side in sides):
            shape = asdict(words) | {"low": None, "high": None, "stddev": None}
            yield Pair(
                *(s.model_copy(update=shape | {"value": s.figures[words.metric]}) for s in sides)
            )


def _change_row(change: Change) -> list[Cell]:
    sides = [formatting.fact(change.key, value) for value in (change.before, change.after)]
    if sides[0] == sides[1]:
        sides = [formatting.fact(change.key, v, _ALL_DIGITS) for v in (change.before, change.after)]
    before, after = _telling_part(*sides), _telling_part(*reversed(sides))
    if before == after:
        before, after = sides
    return [Cell(change.key), Cell(before), Cell(after, "unsure")]


def _telling_part(text: str, other: str) -> str:
    """Of a hash, its start; of a long line such as the kernel's, the words that the other lacks."""
    if _HASH.fullmatch(text):
        return f"{text[:12]}…"
    if min(len(text), len(other)) <= _LONGEST_WHOLE:
        return text
    shared = set(other.split())
    runs = groupby(text.split(), key=shared.__contains__)
    return " ".join("…" if is_shared else " ".join(words) for is_shared, words in runs)


def _unchanged(compared: BeforeAfter) -> Iterator[Remark]:
    def states_machine(source: Source) -> bool:
        """`system` lacks what the files disagree on."""
        stated = (key for row in source.result.measurements for key in row.settings or ())
        return bool(source.system) or not set(OF_THE_MACHINE).isdisjoint(stated)

    def states_config(source: Source) -> bool:
        return bool(source.config) or any(row.settings for row in source.result.measurements)

    sources = compared.before, compared.after
    changed = {change.area for change in compared.result.changes}
    are_alike = bool(compared.before.runs) == bool(compared.after.runs)
    unjoined = _differing_without_a_partner(compared.pairs)
    for area, where, recorded in (
        ("machine", "on the machine", [states_machine(source) for source in sources]),
        ("config", "in the config", [states_config(source) for source in sources]),
    ):
        if area in changed:
            continue
        if keys := [key for key in unjoined if (key in OF_THE_MACHINE) == (area == "machine")]:
            yield Remark(f"Rows without a partner differ {where}: {listed(keys)}.", "warning")
        elif all(recorded) and are_alike:
            yield Remark(f"Nothing changed {where}, as far as it is recorded.", "fact")
        else:
            yield Remark(f"No change is known {where}: {_RECORDED_BY[tuple(recorded)]}.", "fact")


def _differing_without_a_partner(pairs: Sequence[Pair]) -> list[str]:
    """The settings that such rows state on both sides, with other values."""
    old: dict[str, set[object]] = {}
    new: dict[str, set[object]] = {}
    for pair in (pair for pair in pairs if not all(pair)):
        for key, value in (pair.row.settings or {}).items():
            (old if pair.before else new).setdefault(key, set()).add(value)
    return [key for key in old if new.get(key, old[key]) != old[key]]


def _side(row: Measurement | None, factor: float) -> list[Cell]:
    if row is None:
        return [Cell("—", "dim"), Cell("")]
    if row.status != "ok" or row.value is None:
        return [Cell(row.status, "bad"), Cell("")]
    share = spread(row)
    value = formatting.significant(row.value * factor, 4)
    return [Cell(value), Cell("" if share is None else f"{share:.1%}", "dim")]


def _outcome(pair: Pair, is_judged: bool) -> list[Cell]:
    old, new = pair
    if old is None or new is None:
        return [Cell(""), Cell("only before" if new is None else "only after", "dim")]
    delta = delta_pct(pair)
    if delta is not None:
        is_better = (delta > 0) == (new.better == "higher")
        tone: Tone = "" if abs(delta) < 0.05 else "good" if is_better else "bad"
        noise = 100 * ((spread(old) or 0) + (spread(new) or 0))
        words = "unpaired, within ±" if abs(delta) < noise else "unpaired"
        return [Cell(formatting.percent(delta), tone), Cell(words * is_judged, "dim")]
    if old.status == new.status == "ok":  # a figure of 0, which has no ratio
        return [Cell(""), Cell("")]
    if new.status == "ok":
        return [Cell(""), Cell("works now", "good")]
    return [Cell(""), Cell("failed", "bad") if old.status == "ok" else Cell("still fails", "dim")]
