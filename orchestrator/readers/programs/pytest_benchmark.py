"""pytest-benchmark's `--benchmark-json` and `--benchmark-save`."""

from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record, lower_keys
from orchestrator.readers.reader import SECONDS, Part, Reader, Reading, listed, lists, mapping
from orchestrator.vocabulary import Params, Scalar

_LONGEST_PARAMETER = 80
_LEFT_OUT = Note(
    kind="caveat",
    text="pytest-benchmark leaves out a benchmark that raised, so none shows as failed.",
)


def _recognises(record: Record) -> bool:
    return lists(record, "benchmarks", "stats") and lists(record, "benchmarks", "fullname")


def _read(part: Part) -> Reading:
    machine, commit = (
        mapping(part.records[0].fields.get(key), key) for key in ("machine_info", "commit_info")
    )
    stated = {
        "python_version": machine.get("python_version"),
        "cpu_info": mapping(machine.get("cpu"), "machine_info.cpu").get("brand_raw"),
        "build_commit": str(commit.get("id") or "")[:12],
    }
    settings: Params = {k: str(v) for k, v in stated.items() if v and v != "unversioned"}
    rows = [_row(entry, where, settings) for where, entry in listed(part, "benchmarks", "fullname")]
    return Reading(rows, [_LEFT_OUT])


def _row(entry: dict[str, Any], where: str, settings: Params) -> Measurement:
    file, separator, test = str(entry["fullname"]).strip().partition("::")
    function, _, identifier = test.partition("[")
    case = _case(mapping(entry.get("params"), f"{where}.params"), identifier.removesuffix("]"))
    row: dict[str, Any] = {"case": case, "arm": file + separator + function, **SECONDS}
    row["settings"] = settings | ({"group": str(entry["group"])} if entry.get("group") else {})
    stats = lower_keys(mapping(entry.get("stats"), f"{where}.stats"))
    if not (mean := values.number(stats.get("mean"), f"{where}.stats.mean")):
        return Measurement(**row, status="incomplete", cause="its time is stated as 0")
    data = stats.get("data")
    if isinstance(data, list) and data and all(data):
        row |= values.described(data, f"{where}.stats.data")
    elif rounds := values.count(stats.get("rounds", 0), f"{where}.stats.rounds"):
        deviation = values.number(stats.get("stddev", 0), f"{where}.stats.stddev")
        row |= {"sample_count": rounds, "stddev": deviation if rounds > 1 else None}
    return Measurement(**row, status="ok", value=mean)


def _case(params: dict[str, Any], identifier: str) -> Params:
    """pytest's id stands for objects, whose text is long or holds an address."""
    case: Params = {
        key: value if isinstance(value, bool) else values.parameter(value)
        for key, value in params.items()
        if isinstance(value, Scalar | None)
        and len(str(value)) <= _LONGEST_PARAMETER
        and not str(value).startswith("UNSERIALIZABLE[")
    }
    is_whole = params and len(case) == len(params)
    return case if is_whole or not identifier else case | {"id": identifier}


READER = Reader("pytest-benchmark", _recognises, _read, is_anonymous=True)
