"""Google Benchmark's JSON."""

import re
from collections import defaultdict
from statistics import fmean, stdev
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.errors import UsageError
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record
from orchestrator.readers.reader import SECONDS, Part, Reader, Reading, listed, lists, mapping
from orchestrator.vocabulary import Params

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")
_FITS = ("BigO", "RMS")
_ARGUMENTS = re.compile(r"/(?=-?\d|\w+:-?\d|(?:real|manual|process)_time\b)")
_CONTROL = re.compile(r"/(repeats|iterations|min_time|min_warmup_time):([^/]*)")
_CONTEXT = ("num_cpus", "cpu_scaling_enabled", "library_build_type")
_NOT_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time"),
}
_Entry = tuple[str, dict[str, Any]]
_Kinds = dict[str, list[_Entry]]
"""One benchmark's entries: its repetitions under "", and each aggregate under its name."""


def _recognises(record: Record) -> bool:
    return lists(record, "benchmarks", "real_time", "run_type")


def _read(part: Part) -> Reading:
    context = mapping(part.records[0].fields.get("context"), "context")
    settings = {key: values.setting(context[key]) for key in _CONTEXT if key in context}
    benchmarks: dict[tuple[str, str], _Kinds] = defaultdict(lambda: defaultdict(list))
    for where, entry in listed(part, "benchmarks", "name"):
        name, kind = _name_and_kind(entry)
        if kind not in _FITS:
            instance = f"{entry.get('family_index')} {entry.get('per_family_instance_index')}"
            benchmarks[name, instance][kind].append((where, entry))
    reading = Reading()
    for number, ((name, _), kinds) in enumerate(benchmarks.items(), start=1):
        if "" not in kinds and "mean" not in kinds:
            reading.skipped.append(f"{name} has neither repetitions nor their mean.")
            continue
        arm, case, controls = _subject(name)
        outcome = _failure(kinds)
        if outcome is None and part.damage and _lacks_repetitions(kinds, number == len(benchmarks)):
            outcome = {"status": "incomplete", "cause": "the file ends among its repetitions"}
        row = {"case": case, "arm": arm, "settings": settings | controls, **SECONDS}
        reading.measurements.append(Measurement(**row, **(outcome or _timed(kinds))))
    return reading


def _name_and_kind(entry: dict[str, Any]) -> tuple[str, str]:
    """In old files only the end of its name tells an aggregate."""
    name = str(entry["name"]).strip()
    ending = _AGGREGATE.fullmatch(name)
    if entry.get("run_type") == "iteration" or not (ending or entry.get("aggregate_name")):
        return str(entry.get("run_name") or name).strip(), ""
    own, kind = ending.groups() if ending else (name, "")
    return str(entry.get("run_name") or own).strip(), str(entry.get("aggregate_name") or kind)


def _subject(name: str) -> tuple[str, Params, Params]:
    """The function is the arm, and its arguments are the case. How long it ran is a setting."""
    controls = {key: values.parameter(value) for key, value in _CONTROL.findall(name)}
    arm, *arguments = _ARGUMENTS.split(_CONTROL.sub("", name), maxsplit=1)
    return arm, {"args": values.parameter(arguments[0])} if arguments else {}, controls


def _failure(kinds: _Kinds) -> dict[str, Any] | None:
    for flag, key, status in (
        ("error_occurred", "error_message", "runtime_error"),
        ("skipped", "skip_message", "unsupported"),
    ):
        for _, entry in (own for entries in kinds.values() for own in entries):
            if values.setting(entry.get(flag)) == 1:
                cause = " ".join(str(entry.get(key) or "it gives no reason").split())
                return {"status": status, "cause": cause}
    return None


def _lacks_repetitions(kinds: _Kinds, is_last: bool) -> bool:
    if "mean" in kinds:
        return False
    stated = values.setting(kinds[""][0][1].get("repetitions"))
    return len(kinds[""]) < stated if isinstance(stated, int) and stated else is_last


def _timed(kinds: _Kinds) -> dict[str, Any]:
    entries = kinds.get("") or kinds["mean"][:1]
    samples = [_seconds(own, "real_time") for own in entries]
    if not all(samples):
        return {"status": "incomplete", "cause": "its time is stated as 0"}
    outcome: dict[str, Any] = {"status": "ok", "value": fmean(samples), **_figures(entries)}
    if "" in kinds:
        outcome |= {"samples": samples, "sample_count": len(samples)}
        return outcome | {"stddev": stdev(samples) if len(samples) > 1 else None}
    if "stddev" in kinds:
        outcome["stddev"] = _seconds(kinds["stddev"][0], "real_time")
    if entries[0][1].get("repetitions"):
        outcome["sample_count"] = values.count(entries[0][1]["repetitions"], "repetitions")
    return outcome


def _seconds(own: _Entry, key: str) -> float:
    where, entry = own
    unit = str(entry.get("time_unit", "ns")).strip().lower()
    if unit not in _SECONDS:
        raise UsageError(f"{where}.time_unit should be ns, us, ms or s, not {unit[:40]!r}.")
    return values.number(entry.get(key), f"{where}.{key}") * _SECONDS[unit]


def _figures(entries: list[_Entry]) -> dict[str, float]:
    figures = {}
    if all("cpu_time" in entry for _, entry in entries):
        figures["cpu_seconds"] = fmean(_seconds(own, "cpu_time") for own in entries)
    for key in (key for key in entries[0][1] if key not in _NOT_COUNTERS):
        counts: list[Any] = [entry.get(key, "") for _, entry in entries]
        if all(type(count) in (int, float) and abs(count) < 1e100 for count in counts):  # not NaN
            mean = fmean(counts)
            if key == "bytes_per_second":
                figures["gb_per_sec"] = mean / 1e9
            else:
                figures["counter_" + re.sub(r"\W+", "_", key)] = mean
    return figures


READER = Reader("Google Benchmark", _recognises, _read, is_anonymous=True)
