"""The table of a result, as plain cells that each format draws in its own way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from orchestrator.analysis.result import Comparison, Result
from orchestrator.reports import formatting
from orchestrator.reports.failures import describe_failure, failure_groups
from orchestrator.reports.formatting import percent, significant
from orchestrator.reports.rows import Row, Sort, sorted_rows_by_case
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Tone
from orchestrator.vocabulary import describe

_TONES: dict[str, Tone] = {"faster": "good", "slower": "bad", "same": "same", "baseline": "dim"}
_HOST_CPU = "cpu"
"""The device of Python arms. OpenCL may know the same processor by another name."""
_MEANINGS = {
    "speedup": "speedup: above 1 is better than the baseline",
    "drift": "drift: how much the baseline slowed during the run",
    "open": "open, close: the speedup in the first and second half of the blocks",
    "±": "±: the standard deviation of samples that ran back to back",
    "roof": "roof: the share of the roofline that bounds the kernel",
}
_DROPPED_FIRST = {"sys": 1, "user": 2, "MiB": 3, "roof": 4, "open": 5, "close": 5, "drift": 6}


@dataclass(frozen=True)
class _Column:
    header: Header
    text: Callable[[Row], str]

    def cell(self, row: Row) -> Cell:
        if self.header.text in ("verdict", "speedup"):
            is_ok = row.measurement.status == "ok"
            return Cell(self.text(row), _TONES.get(row.verdict, "unsure") if is_ok else "bad")
        return Cell(self.text(row), "dim" if self.header.text in ("drift", "open", "close") else "")


def verdict_sheet(result: Result, sort: Sort = "config") -> Sheet:
    grid = verdict_grid(result, sort)
    return [
        Heading(result_title(result)),
        *([grid] if result.measurements else []),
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
    dropped = _DROPPED_FIRST.get(header.partition(" ")[0], 0)
    return _Column(Header(header, True, dropped, _MEANINGS.get(header, "")), text)


def _figure_columns(result: Result) -> list[_Column]:
    def figure(header: str, name: str, show: Callable[[float], str]) -> _Column:
        def text(row: Row) -> str:
            value = (row.measurement.model_extra or {}).get(name)
            return show(value) if isinstance(value, int | float) else ""

        return _number(header, text)

    unit, factor = formatting.display_unit("s", result.measurements)

    def in_unit(seconds: float) -> str:
        return significant(seconds * factor) if seconds * factor >= 1 else f"{seconds * factor:.2f}"

    return [
        figure("GFLOPS", "gflops", significant),
        figure("GB/s", "gb_per_sec", significant),
        figure("roof", "roofline_pct", lambda share: f"{share:.0f}%"),
        figure("MiB", "peak_memory_bytes", lambda size: significant(size / 2**20)),
        figure(f"user {unit}", "user_seconds", in_unit),
        figure(f"sys {unit}", "system_seconds", in_unit),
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
