"""A history in sentences and tables, and in each format."""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median

from orchestrator.history.result import ChangePoint, History, Point, Series, Topic
from orchestrator.reports.formats import print_text
from orchestrator.reports.formatting import bar, fact, percent, scaled_unit, share_text, significant
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Verbatim
from orchestrator.reports.spreadsheet import records_as_csv
from orchestrator.reports.wording import Wording, listed, noun_of
from orchestrator.vocabulary import counted, describe, short_commit

_MOST_IN_FULL = 3
_LAST_POINTS = 15
_MOST_SENTENCES = 10
_DOUBTS = ("suspect", "last_point", "short")
_SPARK_WIDTH = 20
_LEAST_SPARK_RANGE = math.log(1.05)
_LONGEST_SUBJECT = 40
_PAIRED = "paired: from arms that took turns in one run. unpaired: the machine may have changed too"
_CHAINED = "chained: the value that the paired ratios give, whatever the machine's speed"


def print_history(history: History, format: str) -> None:
    if format == "html":
        from orchestrator.reports.html.history import history_page

        sys.stdout.write(history_page(history))
    elif format == "json":
        print(history.model_dump_json(indent=2))
    elif format == "csv":
        sys.stdout.write(records_as_csv(_records(history)))
    else:
        notes = [Remark(own.text, "warning") for own in history.notes if own.kind not in _DOUBTS]
        answer, tables = [Heading("Answer"), *_answer_sheet(history)], [*_tables(history), *notes]
        print_text([*tables, *answer] if format == "table" else [*answer, *tables], format)


def headline(history: History) -> str:
    changes, count = history.change_points, len(history.series)
    where = f" in {count:,} series" if count > 1 else ""
    if not changes:
        return f"No change of over {share_text(history.margin)} is proven{where}."
    losses = sum(change.speedup < 1 for change in changes)
    kinds = ((losses, "for the worse"), (len(changes) - losses, "for the better"))
    told = [f"{number:,} {kind}" if len(changes) > 1 else kind for number, kind in kinds if number]
    return f"{counted(len(changes), 'change point')}{where}, {' and '.join(told)}."


def sentence(change: ChangePoint, history: History) -> str:
    series = history.series[change.series]
    old, new = (series.points[index] for index in change.points)
    words = Wording(change.metric, change.unit, change.better)
    subject = f" ({new.subject})" if new.subject and series.over == "commits" else ""
    text = f"Since {spot(new, series)}{subject}, {name_of(series, history, in_full=True)} "
    text += words.against(change, f"at {spot(old, series)}")
    text += f", relative to {change.reference}." if change.reference else "."
    if change.plausible != change.points:
        first, last = (spot(series.points[index], series) for index in change.plausible)
        text += f" The change may lie anywhere from {first} to {last}."
    if change.commits_between:
        text += f" Between the two: {counted(change.commits_between, 'commit')} without a value."
    if not change.paired:
        is_one_commit = old.commit and old.commit == new.commit and not (old.dirty or new.dirty)
        text += " Unpaired: " + (
            "both ran at one commit." if is_one_commit else "it may be the machine."
        )
    if change.also_changed:
        facts = [
            f"{own.key} ({fact(own.key, own.before)} → {fact(own.key, own.after)})"
            for own in change.also_changed
        ]
        text += f" Also changed: {listed(facts)}."
    return text


def bisections(changes: Sequence[ChangePoint], history: History) -> list[Remark | Verbatim]:
    """For those whose commit is in doubt."""
    lines: dict[str, None] = {}
    for change in changes:
        series = history.series[change.series]
        good, bad = (series.points[index].commit for index in change.plausible)
        is_sure = change.paired and change.plausible == change.points and not change.commits_between
        if series.over == "commits" and good and bad and good != bad and not is_sure:
            lines[f"orchestrator bisect {good[:12]} {bad[:12]}"] = None
    advice = Remark("To find or confirm the commit, add the command or the sweep to:", "fact")
    return [advice, Verbatim("\n".join(lines))] if lines else []


def name_of(series: Topic, history: History, in_full: bool = False) -> str:
    """With whatever tells it from the others; `in_full`, from those of other sweeps too."""
    varying = history.varying
    details = [describe(series.case), series.stage, noun_of(series.metric) * ("metric" in varying)]
    if in_full:
        details += [
            series.sweep * ("sweep" in varying),
            f"on {series.machine}" * ("machine" in varying),
        ]
    rest = ", ".join(filter(None, details))
    return f"{series.label} ({rest})" if rest else series.label


def spot(point: Point, series: Series) -> str:
    if series.over == "time" and not (point.commit and point.chained and _has_revisions(series)):
        return _time(point, series)
    return short_commit(str(point.commit), "+" * point.dirty)


def _time(point: Point, series: Series) -> str:
    return point.time.astimezone().strftime("%Y-%m-%d %H:%M" + ":%S" * (series.over == "time"))


def _has_revisions(series: Series) -> bool:
    """Whether one run gave several points, which their times cannot tell apart."""
    return len({point.time for point in series.points}) < len(series.points)


def shown(point: Point) -> float | None:
    return point.chained or point.value


def changes_by_series(history: History) -> list[list[ChangePoint]]:
    changes: list[list[ChangePoint]] = [[] for _ in history.series]
    for change in history.change_points:
        changes[change.series].append(change)
    return changes


def overview(history: History) -> Grid:
    def place(pair: tuple[Series, object]) -> str:
        return f"{pair[0].sweep} on {pair[0].machine}"

    headers = [
        Header("arm"),
        Header("points", is_number=True),
        Header("trend", drop_order=1),
        Header("latest", is_number=True),
        Header("vs first", is_number=True),
        Header("basis", meaning=_PAIRED),
        Header("change points"),
    ]
    pairs = sorted(zip(history.series, changes_by_series(history), strict=True), key=place)
    sections = [
        (title, [_overview_row(series, changes, history) for series, changes in own])
        for title, own in groupby(pairs, key=place)
    ]
    return Grid(headers, sections, "sweep").without_empty_columns()


def points_grid(series: Series, changes: Sequence[ChangePoint], last: int) -> Grid:
    """Its last points, and those around each change."""
    unit, factor = scaled_unit(series.unit, filter(None, (own.value for own in series.points)))
    headers = [
        Header("commit" if series.over == "commits" else "time"),
        Header("date" if series.over == "commits" else "commit", drop_order=2),
        Header(unit or series.metric, is_number=True),
        Header("chained", is_number=True, meaning=_CHAINED),
        Header("vs previous", is_number=True),
        Header("basis", meaning=_PAIRED),
        Header("change point"),
        Header("subject", drop_order=1),
    ]
    marks = {change.points[1]: _mark(change) for change in changes}
    wanted = {index for change in changes for index in change.points}
    wanted.update(range(len(series.points))[-last:])
    rows, previous = [], None
    for index, point in enumerate(series.points):
        if index in wanted:
            time = Cell(_time(point, series))
            commit = Cell(short_commit(point.commit or "", "+" * point.dirty))
            subject = point.subject or ""
            rows.append(
                [
                    *((commit, time) if series.over == "commits" else (time, commit)),
                    Cell(significant(point.value * factor, 4))
                    if point.value
                    else Cell(point.status, "bad"),
                    Cell(significant(point.chained and point.chained * factor, 4)),
                    *_step(point, previous),
                    marks.get(index, Cell("")),
                    Cell(
                        subject[:_LONGEST_SUBJECT] + "…" * (len(subject) > _LONGEST_SUBJECT), "dim"
                    ),
                ]
            )
        elif index + 1 in wanted:
            rows.append([Cell("…", "dim"), *[Cell("")] * (len(headers) - 1)])
        previous = point if point.value else previous
    return Grid(headers, [("", rows)]).without_empty_columns()


def _tables(history: History) -> Iterator[Heading | Grid | Remark]:
    if len(history.series) > _MOST_IN_FULL:
        yield overview(history)
        yield Remark(f"--only shows the points of up to {_MOST_IN_FULL} series.", "legend")
        return
    for series, changes in zip(history.series, changes_by_series(history), strict=True):
        yield Heading(f"{series.sweep}: {name_of(series, history)} on {series.machine}")
        yield points_grid(series, changes, _LAST_POINTS)


def _answer_sheet(history: History) -> Sheet:
    sheet: list[Remark | Verbatim] = [Remark(headline(history), "fact")]
    changes = largest_first(history)
    for change in changes[:_MOST_SENTENCES]:
        sheet.append(Remark(sentence(change, history), "fact"))
    if rest := changes[_MOST_SENTENCES:]:
        sheet.append(Remark(f"--format html or json has the other {len(rest):,}.", "legend"))
    sheet += bisections(changes[:_MOST_SENTENCES], history)
    return [*sheet, *(Remark(own.text, "warning") for own in history.notes if own.kind in _DOUBTS)]


def largest_first(history: History) -> list[ChangePoint]:
    """The losses before the gains."""
    return sorted(history.change_points, key=lambda c: (c.speedup > 1, -abs(math.log(c.speedup))))


def _overview_row(series: Series, changes: Sequence[ChangePoint], history: History) -> list[Cell]:
    working = [point for point in series.points if point.value]
    values = [value for value in map(shown, working) if value]
    latest = Cell(series.points[-1].status, "bad")
    if series.points[-1].value:
        unit, factor = scaled_unit(series.unit, values[-1:])
        latest = Cell(f"{significant(values[-1] * factor)} {unit}".rstrip())
    bases = {"paired" if point.paired else "unpaired" for point in working[1:]}
    marks = [
        Cell(f"{_mark(own).text} at {spot(series.points[own.points[1]], series)}", _mark(own).tone)
        for own in changes[-2:]
    ]
    return [
        Cell(name_of(series, history)),
        Cell(f"{len(series.points):,}"),
        Cell(_sparkline(values)),
        latest,
        Cell(percent(100 * (values[-1] / values[0] - 1)) if len(values) > 1 else ""),
        Cell("mixed" if len(bases) > 1 else "".join(bases), "" if bases == {"paired"} else "dim"),
        Cell.joined([*[Cell("…")] * (len(changes) > 2), *marks], ", "),
    ]


def _step(point: Point, previous: Point | None) -> tuple[Cell, Cell]:
    if not (point.value and previous and previous.value):
        return Cell(""), Cell("")
    if point.paired and point.chained and previous.chained:
        return Cell(percent(100 * (point.chained / previous.chained - 1))), Cell("paired")
    return Cell(percent(100 * (point.value / previous.value - 1)), "dim"), Cell("unpaired", "dim")


def _mark(change: ChangePoint) -> Cell:
    """How the value itself changed."""
    ratio = change.speedup if change.better == "higher" else 1 / change.speedup
    verdict = Wording(change.metric, change.unit, change.better).verdict
    is_gain = change.speedup > 1
    word = verdict("faster" if is_gain else "slower")
    return Cell(f"{percent(100 * (ratio - 1))} ({word})", "good" if is_gain else "bad")


def _sparkline(values: Sequence[float]) -> str:
    """A range that is only noise stays flat."""
    if len(values) < 2:
        return ""
    width = min(len(values), _SPARK_WIDTH)
    parts = (
        values[len(values) * i // width : len(values) * (i + 1) // width] for i in range(width)
    )
    logs = [math.log(median(part)) for part in parts]
    size = max(max(logs) - min(logs), _LEAST_SPARK_RANGE)
    return "".join(bar((log - min(logs)) / size) for log in logs)


def _records(history: History) -> Iterator[dict[str, object]]:
    for series, changes in zip(history.series, changes_by_series(history), strict=True):
        topic = series.model_dump(exclude={"case", "points"})
        case = {f"case.{key}": value for key, value in series.case.items()}
        speedups = {change.points[1]: change.speedup for change in changes}
        for index, point in enumerate(series.points):
            own = point.model_dump(mode="json") | {"runs": " ".join(point.runs)}
            yield topic | own | {"change_speedup": speedups.get(index)} | case
