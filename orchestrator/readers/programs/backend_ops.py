"""ggml's `test-backend-ops perf`: its console lines, its SQL, and the database built from that."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.errors import UsageError
from orchestrator.llama_output.failures import classify
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record
from orchestrator.readers.reader import SECONDS, Part, Reader, Reading
from orchestrator.vocabulary import Params

_UNNAMED = "ggml"
_BACKEND = re.compile(r"\s*Backend \d+/\d+: *(\S.*)")
_DEVICE = re.compile(r"\s*Device description: *(\S.*)")
_OPERATION = re.compile(r"\s*([A-Z][A-Z0-9_]*)\(((?:\w+=.*?)?)\):")
_TIMING = re.compile(r"\bruns\s+-\s+([\d.,]+)\s+us/run")
_CHECKED = re.compile(r"^ *[A-Z_0-9]+\(.*\):.*\b(?:OK|FAIL|SUPPORTED)$", re.MULTILINE)
_STARTED = re.compile(r"^Backend \d+/\d+:", re.MULTILINE)
_OWN_LINE = re.compile(f"{_BACKEND.pattern}|{_OPERATION.pattern}|.*?{_TIMING.pattern}")
_WORK = re.compile(r"-\s+([\d.,]+)\s+([kMGT]?)FLOP/run")
_BANDWIDTH = re.compile(r"-\s+([\d.,]+)\s+GB/s")
_PARAMETER = re.compile(r"(\w+)=((?:\[[^\]]*\]|[^,])*)")
PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
GB_PER_GIB = 2**30 / 1e9
_UNSUPPORTED: dict[str, Any] = {"status": "unsupported", "cause": "the backend does not support it"}
_NO_TIMINGS = (
    "is output of test-backend-ops that has no timings. Its CSV never has any: "
    "run `test-backend-ops perf` with console or SQL output."
)
_SWAPPED = Note(
    kind="converted",
    text="ggml calls the batch n. Here it is m, so m and n of MUL_MAT are swapped.",
)
_CONVERTED = Note(
    kind="converted", text="test-backend-ops prints GiB/s as GB/s. Here GB/s is 10⁹ bytes a second."
)


def _read(part: Part) -> Reading:
    if not part.records or part.records[0].layout != "console":
        rows = _from_records(part)
    else:
        rows = list(_from_console(part))
        is_its_log = _CHECKED.search(part.log) or (not rows and _STARTED.search(part.log))
        if is_its_log and not any(row.value for row in rows):
            raise UsageError(_NO_TIMINGS)
    return Reading(rows, conversions(rows))


def conversions(rows: Sequence[Measurement]) -> list[Note]:
    notes = [_SWAPPED] if any(_is_swapped(row.case) for row in rows) else []
    has_bandwidth = any("gb_per_sec" in (row.metric, *row.figures) for row in rows)
    return [*notes, _CONVERTED] if has_bandwidth else notes


def _is_swapped(case: Params) -> bool:
    return case.get("op") in ("MUL_MAT", "MUL_MAT_ID") and "m" in case and "n" in case


def case_of(operation: str, parameters: str) -> Params:
    case: Params = {"op": operation}
    for key, value in _PARAMETER.findall(parameters):
        case["op_param" if key == "op" else key] = values.setting(value)
    if _is_swapped(case):
        case["m"], case["n"] = case["n"], case["m"]
    return case


def _from_console(part: Part) -> Iterator[Measurement]:
    row: dict[str, Any] = {"arm": _UNNAMED, **SECONDS}
    case = None
    has_rows = False
    for number, line in enumerate(part.lines, start=part.first_line):
        if backend := _BACKEND.match(line):
            row |= {"arm": backend[1].strip(), "device": None}
        elif device := _DEVICE.match(line):
            row["device"] = device[1].strip()
        elif operation := _OPERATION.match(line):
            case = case_of(*operation.groups())
        # A backend's own messages can come between an operation and its timing.
        if case and (outcome := _outcome(line, f"line {number}")):
            yield Measurement(case=case, **row, **outcome)
            case, has_rows = None, True
    if not has_rows and row["arm"] == _UNNAMED:
        return
    if failure := classify(part.log, has_rows=True):
        if failure.status != "cpu_fallback":
            yield Measurement(case=case or {}, **row, **part.failed(failure))
    elif case:
        yield Measurement(case=case, **row, status="incomplete", cause="the log ends here")


def _outcome(line: str, where: str) -> dict[str, Any] | None:
    timing = _TIMING.search(line)
    if timing is None:
        return _UNSUPPORTED if "not supported" in line else None
    outcome = _timed(values.number(timing[1], where))
    if outcome["status"] == "ok" and (work := _WORK.search(line)):
        flops = values.number(work[1], where) * PREFIXES[work[2]]
        outcome["gflops"] = flops / outcome["value"] / 1e9
    if bandwidth := _BANDWIDTH.search(line):
        outcome["gb_per_sec"] = values.number(bandwidth[1], where) * GB_PER_GIB
    return outcome


def _timed(microseconds: float) -> dict[str, Any]:
    if microseconds == 0:
        return {"status": "incomplete", "cause": "its time is stated as 0"}
    return {"status": "ok", "value": microseconds / 1e6}


def _from_records(part: Part) -> list[Measurement]:
    timed = [
        record
        for record in part.records
        if record.fields.get("test_mode", "perf") == "perf" and "time_us" in record.fields
    ]
    if not timed:
        raise UsageError(_NO_TIMINGS)
    rows = [_from_record(record.fields, record.where) for record in timed]
    if part.damage:
        cut = {"status": "incomplete", "cause": part.damage, **SECONDS}
        rows.append(Measurement(case={}, arm=rows[-1].arm, **cut))
    return rows


def _from_record(record: dict[str, Any], where: str) -> Measurement:
    def figure(key: str) -> float:
        return values.number(record.get(key) or 0, f"{where}: {key}")

    if values.setting(record.get("supported")) == 0:
        outcome = _UNSUPPORTED
    elif values.setting(record.get("passed")) == 0:
        outcome = {"status": "runtime_error", "cause": str(record.get("error_message") or "failed")}
    else:
        rates = {
            "gflops": figure("flops") / 1e9,
            "gb_per_sec": figure("bandwidth_gb_s") * GB_PER_GIB,
        }
        outcome = _timed(figure("time_us")) | {key: rate for key, rate in rates.items() if rate}
    return Measurement(
        case=case_of(str(record.get("op_name")), str(record.get("op_params") or "")),
        arm=str(record.get("backend_name") or _UNNAMED),
        device=str(record.get("device_description") or "") or None,
        settings={"build_commit": str(commit)} if (commit := record.get("build_commit")) else None,
        **SECONDS,
        **outcome,
    )


def _recognises(record: Record) -> bool:
    return {"op_name", "op_params"} <= record.fields.keys()


READER = Reader(
    "test-backend-ops perf", _recognises, _read, reads_logs=True, console_line=_OWN_LINE
)
