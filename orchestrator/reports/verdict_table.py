"""The table of a result, as plain cells that each format draws in its own way."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.analysis.matrix import rank
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports import formatting
from orchestrator.reports.formatting import percent, significant
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Tone
from orchestrator.vocabulary import case_key, describe

Sort = Literal["config", "time"]

_TONES: dict[str, Tone] = {"faster": "good", "slower": "bad", "same": "same", "baseline": "dim"}
_HOST_CPU = "cpu"
"""The device of Python arms. OpenCL may know the same processor by another name."""
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_MEANINGS = {
    "speedup": "speedup: above 1 is better than the baseline",
    "drift": "drift: how much the baseline slowed during the run",
    "open": "open, close: the speedup in the first and second half of the blocks",
    "±": "±: the standard deviation of samples that ran back to back",
    "roof": "roof: the share of the roofline that bounds the kernel",
}


@dataclass(frozen=True)
class Row:
    measurement: Measurement
    comparison: Comparison | None
    is_baseline: bool

    @property
    def name(self) -> str:
        name = self.measurement.label or self.measurement.arm
        return f"{name} · {self.measurement.stage}" if self.measurement.stage else name

    @property
    def verdict(self) -> str:
        """Or what stands in its place."""
        if self.measurement.status != "ok":
            return self.measurement.status
        if self.comparison is not None:
            is_cut_short = self.comparison.stop_reason == "raced_out"
            if is_cut_short and self.comparison.verdict == "undecided":
                return "undecided (dropped)"
            return self.comparison.verdict
        return "baseline" if self.is_baseline else ""

    @property
    def tone(self) -> Tone:
        return "bad" if self.measurement.status != "ok" else _TONES.get(self.verdict, "unsure")


@dataclass(frozen=True)
class _Column:
    header: Header
    text: Callable[[Row], str]

    def cell(self, row: Row) -> Cell:
        if self.header.text in ("verdict", "speedup"):
            return Cell(self.text(row), row.tone)
        return Cell(self.text(row), "dim" if self.header.text in ("drift", "open", "close") else "")


def verdict_sheet(result: Result, sort: Sort = "config") -> Sheet:
    grid = verdict_grid(result, sort)
    return [
        Heading(result_title(result)),
        *([grid] if result.measurements else []),
        *legend(grid),
        *device_remarks(result),
        *(Remark(describe_failure(g), "failure", g[0].excerpt) for g in failure_groups(result)),
        *(Remark(note.text, "warning") for note in result.notes),
    ]


def result_title(result: Result) -> str:
    shared = formatting.shared_params(row.case for row in result.measurements)
    return f"{result.name}: {describe(shared)}" if shared else result.name


def verdict_grid(result: Result, sort: Sort = "config") -> Grid:
    shared = formatting.shared_params(row.case for row in result.measurements)
    place = _place_of_case(result)
    columns = _columns(result)
    sections = []
    for rows in sorted_rows_by_case(result, sort):
        title = formatting.case_title(rows[0].measurement.case, shared)
        cells = [[column.cell(row) for column in columns] for row in rows]
        sections.append((f"{title} {place(rows)}".strip(), cells))
    return Grid([column.header for column in columns], sections).without_empty_columns()


def legend(grid: Grid) -> list[Remark]:
    meanings = dict.fromkeys(_MEANINGS[h.text] for h in grid.headers if h.text in _MEANINGS)
    return [Remark("; ".join(meanings), "legend")] if meanings else []


def rows_by_case(result: Result) -> list[list[Row]]:
    def key(row: Measurement | Comparison, arm: str) -> tuple[str, str, str, str | None]:
        return case_key(row.case), arm, row.metric, row.stage

    comparisons = {key(row, row.arm): row for row in result.comparisons}
    baselines = {key(row, row.baseline) for row in result.comparisons}
    cases: dict[str, list[Row]] = {}
    for measurement in result.measurements:
        own = key(measurement, measurement.arm)
        cases.setdefault(own[0], []).append(
            Row(measurement, comparisons.get(own), own in baselines)
        )
    return list(cases.values())


def sorted_rows_by_case(result: Result, sort: Sort) -> list[list[Row]]:
    cases = rows_by_case(result)
    for rows in cases if sort == "time" else ():
        rows.sort(key=lambda row: (row.measurement.stage or "", rank(row.measurement)))
    return cases


def failure_groups(result: Result) -> list[Sequence[Measurement]]:
    """The failed measurements, with those that failed in the same way together."""
    groups: dict[tuple[str, str, str], list[Measurement]] = {}
    for row in result.measurements:
        if row.status != "ok":
            groups.setdefault((row.arm, row.status, _ADDRESS.sub("", row.cause or "")), []).append(
                row
            )
    return list(groups.values())


def describe_failure(group: Sequence[Measurement]) -> str:
    first = group[0]
    where = describe(first.case) if len(group) == 1 else f"{len(group)} cases"
    subject = f"{first.label or first.arm} on {where}" if where else first.label or first.arm
    return f"{subject}: {first.status}: {first.cause}"


def device_remarks(result: Result) -> Iterator[Remark]:
    """Only where arms ran on different OpenCL devices."""
    arms: dict[str, dict[str, None]] = {}
    for row in result.measurements:
        if row.device:
            arms.setdefault(row.device, {})[row.label or row.arm] = None
    if len(arms.keys() - {_HOST_CPU}) > 1:
        yield from (Remark(f"On {device}: {', '.join(arms[device])}", "fact") for device in arms)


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


def _columns(result: Result) -> list[_Column]:
    def compared(header: str, text: Callable[[Comparison], str]) -> _Column:
        return _number(header, lambda row: text(row.comparison) if row.comparison else "")

    return [
        _Column(Header("arm"), lambda row: row.name),
        *_value_columns(result),
        *_figure_columns(result),
        compared("speedup", formatting.speedup),
        compared("interval", formatting.speedup_interval),
        _Column(Header("verdict"), lambda row: row.verdict),
        _number("blocks", lambda row: str((row.comparison or row.measurement).blocks or "")),
        compared("drift", lambda row: percent(row.drift_pct)),
        compared("open", lambda row: formatting.gain_as_speedup(row.opening_gain_pct)),
        compared("close", lambda row: formatting.gain_as_speedup(row.closing_gain_pct)),
    ]


def _number(header: str, text: Callable[[Row], str]) -> _Column:
    return _Column(Header(header, is_number=True), text)


def _figure_columns(result: Result) -> list[_Column]:
    def figure(header: str, name: str, show: Callable[[float], str], optional: bool) -> _Column:
        def text(row: Row) -> str:
            value = (row.measurement.model_extra or {}).get(name)
            return show(value) if isinstance(value, int | float) else ""

        return _Column(Header(header, is_number=True, is_optional=optional), text)

    unit, factor = formatting.display_unit("s", result.measurements)

    def in_unit(seconds: float) -> str:
        return significant(seconds * factor) if seconds * factor >= 1 else f"{seconds * factor:.2f}"

    return [
        figure("GFLOPS", "gflops", significant, False),
        figure("GB/s", "gb_per_sec", significant, False),
        figure("roof", "roofline_pct", lambda share: f"{share:.0f}%", True),
        figure("MiB", "peak_memory_bytes", lambda size: significant(size / 2**20), True),
        figure(f"user {unit}", "user_seconds", in_unit, True),
        figure(f"sys {unit}", "system_seconds", in_unit, True),
    ]


def _value_columns(result: Result) -> list[_Column]:
    """A column per unit; where nothing is compared, the value's own interval too."""

    def columns(unit: str) -> list[_Column]:
        header, factor = formatting.display_unit(unit, result.measurements)

        def value(row: Row) -> str:
            own = row.measurement
            return significant(own.value * factor) if own.unit == unit and own.value else ""

        def deviation(row: Row) -> str:
            own = row.measurement
            return significant(own.stddev * factor, 2) if own.unit == unit and own.stddev else ""

        def interval(row: Row) -> str:
            own = row.measurement
            if result.comparisons or own.unit != unit or own.low is None or own.high is None:
                return ""
            return f"{significant(own.low * factor)}–{significant(own.high * factor)}"

        return [_number(header, value), _number("±", deviation), _number("interval", interval)]

    units = dict.fromkeys(row.unit for row in result.measurements)
    return [column for unit in units for column in columns(unit)]
