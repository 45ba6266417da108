"""The table of a result, as plain cells that each format draws in its own way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from orchestrator.analysis.notes import ACROSS_DEVICES, SCOPE
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports import formatting
from orchestrator.reports.failures import failure_remarks
from orchestrator.reports.formatting import joined, percent, share_text, significant
from orchestrator.reports.rows import Row, Sort, has_pairs, sorted_rows_by_case
from orchestrator.reports.search import confirmed, search_sheet
from orchestrator.reports.serving_table import serving_sheet
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Tone
from orchestrator.reports.wording import SERVING, Wording, labels, other_metrics, wordings
from orchestrator.vocabulary import case_key, describe

TONES: dict[str, Tone] = {"faster": "good", "slower": "bad", "same": "same", "baseline": "dim"}
_HOST_CPU = "cpu"
"""The device of Python arms. OpenCL may know the same processor by another name."""
_MEANINGS = {
    "interval": "interval: where the true value lies",
    "best": "best: no other arm is shown to beat it",
    "blocks": "blocks: how often it was measured afresh",
    "drift": "drift: how much the baseline slowed during the run",
    "open": "open, close: the speedup in the first and in the second half of the block",
    "±": "±: the standard deviation of samples that ran back to back",
    "σ": "σ, min, max: of single executions",
    "roof": "roof: the share of this device's peak that it reaches",
}
_DROPPED_FIRST = {"sys": 1, "user": 2, "GFLOPS": 2, "MiB": 3, "roof": 4, "blocks": 5, "GB/s": 6}
_DROPPED_FIRST |= {"buffers": 1, "load": 2, "VRAM": 4, "J/token": 6}
_DROPPED_FIRST |= {"open": 7, "close": 7, "drift": 8, "min": 6, "max": 6, "σ": 7}
_NOTICEABLE_DRIFT_PCT = 10
_AN_HOUR_S = 3600


@dataclass(frozen=True)
class _Column:
    header: Header
    text: Callable[[Row], str]
    tone: Tone | None = ""
    """None for that of the verdict."""

    def cell(self, row: Row) -> Cell:
        if self.tone is not None:
            return Cell(self.text(row), self.tone)
        is_ok = row.measurement.status == "ok"
        return Cell(self.text(row), TONES.get(row.verdict, "unsure") if is_ok else "bad")


def verdict_sheet(result: Result, sort: Sort = "config") -> Sheet:
    grid = verdict_grid(confirmed(result), sort)
    return [
        *search_sheet(result),
        Heading(result_title(result)),
        *([grid] if result.measurements else []),
        *serving_sheet(confirmed(result), sort),
        *device_remarks(result),
        *_drift_remarks(result),
        *failure_remarks(result),
        *(Remark(n.text, "legend" if n.kind == SCOPE else "warning") for n in result.notes),
    ]


def result_title(result: Result) -> str:
    shared = formatting.shared_params(row.case for row in result.measurements)
    return f"{result.name}: {describe(shared)}" if shared else result.name


def verdict_grid(result: Result, sort: Sort = "config") -> Grid:
    """A section for each case, and with several metrics for each of those."""
    shared = formatting.shared_params(row.case for row in result.measurements)
    place, words = _place_of_case(result), wordings(result)
    columns = _columns(result, words)
    places = {metric: place for place, metric in enumerate(words)}
    is_one_case = len({case_key(row.case) for row in result.measurements}) == 1
    sections = []
    for rows in sorted_rows_by_case(result, sort):
        # Without a title, a failure that belongs to no one test would seem to be of the one above.
        case = formatting.case_title(rows[0].measurement.case, shared)
        title = f"{case or ('' if is_one_case else describe(shared))} {place(rows)}".strip()
        rows.sort(key=lambda row: places[row.measurement.metric])
        for metric, own in groupby(rows, key=lambda row: row.measurement.metric):
            noun = words[metric].noun if len(words) > 1 else ""
            cells = [[column.cell(row) for column in columns] for row in own]
            sections.append((joined(title, noun), cells))
    titles = "metric" if is_one_case and len(words) > 1 else "case"
    return Grid([column.header for column in columns], sections, titles).without_empty_columns()


def device_remarks(result: Result) -> Iterator[Remark]:
    """Where arms ran on different OpenCL devices, and no note says so."""
    arms: dict[str, dict[str, None]] = {}
    for row in result.measurements:
        if row.device:
            arms.setdefault(row.device, {})[row.shown_as] = None
    if len(arms.keys() - {_HOST_CPU}) > 1 and not _is_across_devices(result):
        yield from (Remark(f"On {device}: {', '.join(arms[device])}", "fact") for device in arms)


def verdict_text(row: Comparison, words: Wording) -> str:
    if row.verdict == "undecided" and row.seconds_needed:
        if row.seconds_needed > _AN_HOUR_S:
            return "undecided (over 1 h more)"
        return f"undecided (~{formatting.whole_seconds(row.seconds_needed):,} s more)"
    return words.verdict(row.verdict)


def _is_across_devices(result: Result) -> bool:
    return any(note.kind == ACROSS_DEVICES for note in result.notes)


def _drift_remarks(result: Result) -> Iterator[Remark]:
    paired = (row for row in result.comparisons if row.low and row.verdict != "unpaired")
    by_case: dict[str, list[float]] = {}
    for row in paired:
        if row.metric == result.measurements[0].metric and not row.stage and row.drift_pct:
            by_case.setdefault(case_key(row.case), []).append(abs(row.drift_pct))
    if by_case and (drift := median(map(max, by_case.values()))) >= _NOTICEABLE_DRIFT_PCT:
        text = (
            f"The machine's speed moved by about {drift:.0f}% during the run. The arms took turns, "
            "so their ratios hold; their own values may not repeat."
        )
        yield Remark(text, "legend")


def _place_of_case(result: Result) -> Callable[[Sequence[Row]], str]:
    """Names a case's host and device, where they are not those of every case."""
    hosts_differ = len({row.host for row in result.measurements if row.host}) > 1
    placed = {(row.arm, row.device) for row in result.measurements if row.device}
    an_arm_moved = len(placed) > len(dict(placed))

    def place(rows: Sequence[Row]) -> str:
        hosts = [row.measurement.host for row in rows if hosts_differ]
        devices = [row.measurement.device for row in rows if an_arm_moved]
        names = dict.fromkeys(filter(None, [*hosts, *(d for d in devices if d != _HOST_CPU)]))
        return f"(on {', '.join(names)})" if names else ""

    return place


def _columns(result: Result, words: Mapping[str, Wording]) -> list[_Column]:
    sureness = _MEANINGS["interval"]
    if result.alpha and any(row.verdict != "unpaired" for row in result.comparisons):
        sureness += f"; in {share_text(1 - result.alpha)} of runs, all of them hold it"
    pairs, names = has_pairs(result), labels(result)
    names_devices = _is_across_devices(result)
    # With two arms the verdict says it all, and a set of every arm says nothing.
    marks_best = any(2 < len(row.order) > len(row.best) > 0 for row in result.rankings)
    # An arm that left a race early is unbeaten only for lack of blocks.
    marks_best &= all(row.stop_reason != "raced_out" for row in result.comparisons)

    def compared(text: Callable[[Wording, Comparison], str]) -> Callable[[Row], str]:
        return lambda row: text(words[own.metric], own) if (own := row.comparison) else ""

    def of_one_block(header: str, text: Callable[[Comparison], str]) -> _Column:
        """With no interval, these are all there is to judge by."""
        shown = compared(lambda _, row: text(row) if row.blocks == 1 else "")
        return _number(header, shown, "dim")

    def verdict(row: Row) -> str:
        if row.comparison and row.verdict == row.comparison.verdict:
            return verdict_text(row.comparison, words[row.comparison.metric])
        return row.verdict

    return [
        _Column(Header("arm"), lambda row: row.name),
        _Column(Header("device"), lambda row: (row.measurement.device or "") * names_devices),
        *_value_columns(result),
        *_figure_columns(result, words),
        _Column(Header("against"), compared(lambda _, row: names.get(row.baseline, "") * pairs)),
        _number("ratio" if pairs else "vs baseline", compared(Wording.change), None),
        _Column(Header("interval", True, meaning=sureness), compared(Wording.interval)),
        _Column(Header("verdict"), verdict, None),
        _Column(
            Header("best", meaning=_MEANINGS["best"]),
            lambda row: "best" if marks_best and row.is_best else "",
            "best",
        ),
        _number("blocks", lambda row: str((row.comparison or row.measurement).blocks or ""), "dim"),
        of_one_block("drift", lambda row: percent(row.drift_pct)),
        of_one_block("open", lambda row: formatting.gain_as_speedup(row.opening_gain_pct)),
        of_one_block("close", lambda row: formatting.gain_as_speedup(row.closing_gain_pct)),
    ]


def _number(header: str, text: Callable[[Row], str], tone: Tone | None = "") -> _Column:
    dropped = _DROPPED_FIRST.get(header.partition(" ")[0], 0)
    return _Column(Header(header, True, dropped, _MEANINGS.get(header, "")), text, tone)


def _figure_columns(result: Result, words: Mapping[str, Wording]) -> list[_Column]:
    """Of what has no rows of its own."""

    def figure(header: str, name: str, show: Callable[[float], str]) -> _Column:
        def text(row: Row) -> str:
            value = (row.measurement.model_extra or {}).get(name)
            return show(value) if isinstance(value, int | float) and name not in words else ""

        return _number(header, text)

    def own_metric(metric: Wording) -> _Column:
        values = (row.figures.get(metric.metric) for row in result.measurements)
        unit, factor = formatting.scaled_unit(metric.unit, filter(None, values))
        header = f"{metric.noun} {unit}".strip()
        return figure(header, metric.metric, lambda value: significant(value * factor))

    unit, factor = formatting.display_unit("s", result.measurements)

    def in_unit(seconds: float) -> str:
        return significant(seconds * factor) if seconds * factor >= 1 else f"{seconds * factor:.2f}"

    usual = [
        figure("σ", "stddev_seconds", lambda seconds: significant(seconds * factor, 2)),
        figure("min", "min_seconds", in_unit),
        figure("max", "max_seconds", in_unit),
        figure("GFLOPS", "gflops", significant),
        figure("GB/s", "gb_per_sec", significant),
        figure("roof", "roofline_pct", lambda share: f"{share:.0f}%"),
        figure("MiB", "peak_memory_bytes", lambda size: significant(size / 2**20)),
        figure("VRAM MiB", "peak_vram_bytes", lambda size: significant(size / 2**20)),
        figure("buffers MiB", "buffer_bytes", lambda size: significant(size / 2**20)),
        figure("load s", "load_seconds", lambda seconds: significant(seconds, 2)),
        figure("J/token", "joules_per_token", significant),
        figure(f"user {unit}", "user_seconds", in_unit),
        figure(f"sys {unit}", "system_seconds", in_unit),
    ]
    return [*usual, *(own_metric(m) for m in other_metrics(result) if m.metric not in SERVING)]


def _value_columns(result: Result) -> list[_Column]:
    """A column per unit; where nothing is compared, the value's own interval too."""

    def columns(unit: str) -> list[_Column]:
        header, factor = formatting.display_unit(unit, result.measurements)

        def cell(text: Callable[[Measurement], str]) -> Callable[[Row], str]:
            return lambda row: text(row.measurement) if row.measurement.unit == unit else ""

        def value(own: Measurement) -> str:
            return significant(own.value * factor) if own.value else ""

        def deviation(own: Measurement) -> str:
            return significant(own.stddev * factor, 2) if own.stddev else ""

        def interval(own: Measurement) -> str:
            if result.comparisons or own.low is None or own.high is None:
                return ""
            return f"{significant(own.low * factor)}–{significant(own.high * factor)}"

        return [
            _Column(Header(header or "value", True), cell(value)),
            _number("±", cell(deviation)),
            _number("interval", cell(interval)),
        ]

    units = dict.fromkeys(row.unit for row in result.measurements)
    return [column for unit in units for column in columns(unit)]
