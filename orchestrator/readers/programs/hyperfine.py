"""hyperfine's `--export-json` and `--export-csv`, before and since 2.0."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.errors import UsageError
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record
from orchestrator.readers.reader import Part, Reader, Reading, listed, lists, mapping
from orchestrator.vocabulary import Params, case_key

_WALL_CLOCK = "time_wall_clock"
_FIGURES = {
    "time_user": "user_seconds",
    "time_system": "system_seconds",
    "time_cpu": "cpu_seconds",
    "memory_peak_resident": "peak_memory_bytes",
}
_SECONDS = {"s": 1, "second": 1, "ms": 1e-3, "millisecond": 1e-3, "min": 60, "h": 3600}
_SECONDS |= {"us": 1e-6, "µs": 1e-6, "μs": 1e-6, "microsecond": 1e-6, "ns": 1e-9}
_BYTES = {"b": 1, "byte": 1}
_BYTES |= {f"{prefix}b": 1000**n for n, prefix in enumerate("kmgt", start=1)}
_BYTES |= {f"{prefix}ib": 1024**n for n, prefix in enumerate("kmgt", start=1)}
_UNPAIRED = Note(
    kind="unpaired",
    text="hyperfine runs one command after the other, so drift may explain any difference. "
    "`orchestrator ab` interleaves them and gives a verdict.",
)
_NO_EXIT_CODES = Note(
    kind="caveat",
    text="hyperfine's CSV has no exit codes, so a failed command looks fine. Its JSON has them.",
)


@dataclass
class _Quantity:
    unit: str
    mean: float
    stddev: float | None = None
    samples: list[float] = field(default_factory=list)


@dataclass
class _Result:
    arm: str
    case: Params
    quantities: dict[str, _Quantity]
    """By hyperfine's name."""
    metrics: list[str]
    """The quantities that get rows. The others are figures."""
    exit_codes: list[object] = field(default_factory=list)


def _recognises(record: Record) -> bool:
    keys = record.fields.keys()
    if record.layout != "csv":
        return lists(record, "results", "command")
    return "command" in keys and ({"mean", "stddev"} <= keys or bool(_chosen_metrics(record)))


def _read(part: Part) -> Reading:
    reading = Reading(notes=[_UNPAIRED])
    if part.records[0].layout == "csv":
        reading.notes.append(_NO_EXIT_CODES)
        results = [_from_csv(record) for record in _whole_rows(part)]
    else:
        primary = str(part.records[0].fields.get("primary_metric") or _WALL_CLOCK)
        results = [_from_json(e, primary, where) for where, e in listed(part, "results", "command")]
    contests = defaultdict(list)
    for row in (row for result in results for row in _measure(result)):
        contests[case_key(row.case), row.metric].append(row)
    for rows in contests.values():
        reading.add_contest(rows)
    return reading


def _measure(result: _Result) -> Iterator[Measurement]:
    codes = result.exit_codes
    bad = [code and values.setting(code) for code in codes if values.setting(code) != 0]
    figures = {_FIGURES[k]: own.mean for k, own in result.quantities.items() if k in _FIGURES}
    for name in result.metrics:
        own = result.quantities[name]
        metric = "seconds" if name == _WALL_CLOCK else _FIGURES.get(name, name)
        row: dict[str, Any] = {"case": result.case, "arm": result.arm, "metric": metric}
        row |= {"unit": own.unit, "better": "lower"}
        if bad:
            ending = "a signal" if bad[0] is None else f"exit {bad[0]}"
            cause = f"{len(bad)} of {len(codes)} runs ended with {ending}"
            yield Measurement(**row, status="runtime_error", cause=cause)
        elif own.mean == 0:  # hyperfine subtracts the shell's start-up
            cause = "it is too quick to tell from the shell's start-up; run hyperfine with -N"
            yield Measurement(**row, status="incomplete", cause=cause)
        else:
            row |= {"value": own.mean, "stddev": own.stddev}
            row |= figures if name == _WALL_CLOCK else {}
            if own.samples:
                row |= {"samples": own.samples, "sample_count": len(own.samples)}
            yield Measurement(**row, status="ok")


def _spelling(unit: object) -> str:
    return str(unit or "").strip().lower()


def _quantity(name: str, unit: object, stated: dict[str, Any], where: str) -> _Quantity:
    """`stated` has a mean and a stddev, or samples."""
    spelling = _spelling(unit)
    if spelling in _SECONDS:
        base, factor = "s", _SECONDS[spelling]
    elif spelling in _BYTES:
        base, factor = "B", _BYTES[spelling]
    elif name.startswith("time_") or name in _FIGURES:
        raise UsageError(f"{where} has the unknown unit {spelling[:40]!r}.")
    else:
        base, factor = spelling or "count", 1

    def scaled(value: object) -> float:
        return values.number(value, where) * factor

    samples = [scaled(sample) for sample in stated.get("samples", ())]
    mean = fmean(samples) if samples and stated.get("mean") is None else scaled(stated.get("mean"))
    if samples:
        return _Quantity(base, mean, stdev(samples) if len(samples) > 1 else None, samples)
    return _Quantity(base, mean, scaled(stated["stddev"]) if stated.get("stddev") else None)


def _old_quantities(stated: dict[str, Any], times: list[Any], where: str) -> dict[str, _Quantity]:
    wall = {"mean": stated.get("mean"), "stddev": stated.get("stddev"), "samples": times}
    return {_WALL_CLOCK: _quantity(_WALL_CLOCK, "s", wall, f"{where}: its time")} | {
        f"time_{key}": _quantity(key, "s", {"mean": stated[key]}, f"{where}: {key}")
        for key in ("user", "system")
        if stated.get(key) not in (None, "")
    }


def _from_json(entry: dict[str, Any], primary: str, where: str) -> _Result:
    if not (arm := str(entry.get("name") or entry["command"] or "").strip()):
        raise UsageError(f"{where} has no command.")
    stated = mapping(entry.get("parameters"), f"{where}.parameters")
    if entry.get("parameter") is not None:
        stated = {"parameter": entry["parameter"]}
    case = {
        key: values.parameter(value.get("value") if isinstance(value, dict) else value)
        for key, value in stated.items()
    }
    if "measurements" in entry or "summary" in entry:
        quantities, codes = _new_quantities(entry, where)
        metrics = [name for name in dict.fromkeys((_WALL_CLOCK, primary)) if name in quantities]
        if not metrics:
            raise UsageError(f"{where} has no {_WALL_CLOCK}.")
        return _Result(arm, case, quantities, metrics, codes)
    times, listed_codes = entry.get("times"), entry.get("exit_codes")
    if not isinstance(times, list) or not times:
        raise UsageError(f"{where} has no list of times, which hyperfine's --export-json writes.")
    codes = listed_codes if isinstance(listed_codes, list) else []
    return _Result(arm, case, _old_quantities(entry, times, where), [_WALL_CLOCK], codes)


def _new_quantities(entry: dict[str, Any], where: str) -> tuple[dict[str, _Quantity], list[object]]:
    runs = entry.get("measurements")
    runs = [mapping(run, f"{where}.measurements") for run in runs] if isinstance(runs, list) else []
    summary = mapping(entry.get("summary"), f"{where}.summary")
    quantities = {}
    for name in dict.fromkeys([*summary, *(key for run in runs[:1] for key in run)]):
        samples = [run[name] for run in runs if isinstance(run.get(name), dict)]
        stated = mapping(summary.get(name), f"{where}.summary.{name}")
        if stated or samples:
            unit = (stated or samples[0]).get("unit")
            if len({_spelling(own.get("unit")) for own in (*samples, stated or samples[0])}) > 1:
                raise UsageError(f"{where}.{name} is in more than one unit.")
            same = [sample.get("value") for sample in samples]
            quantities[name] = _quantity(name, unit, stated | {"samples": same}, f"{where}.{name}")
    return quantities, [run.get("exit_code", 0) for run in runs]


def _chosen_metrics(record: Record) -> list[str]:
    names = (key.removesuffix("_unit") for key in record.fields if key.endswith("_unit"))
    return [name for name in names if f"{name}_mean" in record.fields]


def _parameter_name(title: str) -> str:
    """Its case is the user's, unless that of the whole header was changed."""
    spelt = title if title.startswith("parameter") else title.lower()
    return spelt[len("parameter_") :] or spelt


def _from_csv(record: Record) -> _Result:
    stated, where = record.fields, record.where
    case = {
        _parameter_name(record.titles[key]): values.parameter(value)
        for key, value in stated.items()
        if key.partition("_")[0] == "parameter" and value != ""
    }
    arm = stated.get("name") or stated["command"]
    if "mean" in stated:
        return _Result(arm, case, _old_quantities(stated, [], where), [_WALL_CLOCK])
    quantities = {
        name: _quantity(
            name,
            stated[f"{name}_unit"],
            {key: stated.get(f"{name}_{key}") for key in ("mean", "stddev")},
            f"{where}: {name}",
        )
        for name in _chosen_metrics(record)
        if stated[f"{name}_mean"] or name == _WALL_CLOCK
    }
    has_wall_clock = _WALL_CLOCK in quantities
    metrics = [name for name in quantities if name not in _FIGURES or not has_wall_clock]
    return _Result(arm, case, quantities, metrics)


def _whole_rows(part: Part) -> list[Record]:
    """A parameter ends the line, and 12 cut to 1 would put a time in the wrong case."""
    *others, last = part.records
    key, value = list(last.fields.items())[-1]
    if not (last.is_open and key.startswith("parameter")):
        return part.records
    command = last.fields["command"]
    peers = [other.fields["command"] for other in others if other.fields[key] == value]
    is_in_command = re.search(rf"(?<![\d.]){re.escape(value)}(?!\.?\d)", command)
    if value and (is_in_command or (peers and command not in peers and value not in command)):
        return part.records
    part.damage = f"{last.where} may be cut off: if it is whole, end the file with a newline"
    return others


READER = Reader("hyperfine", _recognises, _read)
