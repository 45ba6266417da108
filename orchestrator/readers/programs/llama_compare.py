"""Tables with an arm to a column: compare-llama-bench.py's, and those made by hand after them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.errors import UsageError
from orchestrator.readers import values
from orchestrator.readers.arm_columns import UNPAIRED, arm_in, is_derived
from orchestrator.readers.layouts.records import Record
from orchestrator.readers.llama_rows import long_names, model_of, settings_of, table_test
from orchestrator.readers.programs import backend_ops
from orchestrator.readers.reader import TOKENS_PER_SEC, Part, Reader, Reading
from orchestrator.vocabulary import Params

_UNIT = re.compile(r"(?<!\w)(?:t/s|(?P<prefix>[kMGT]?)FLOPS|Bandwidth \(GB/s\))(?!\w)", re.I)
_TRUNK = re.compile(r"main|master|base(?:line)?|before|old", re.IGNORECASE)
_GFLOPS = {"metric": "gflops", "unit": "GFLOPS", "better": "higher"}
_BANDWIDTH = {"metric": "gb_per_sec", "unit": "GB/s", "better": "higher"}
_OWN_NAMES = {
    "task": "test",
    "cpu": "cpu_info",
    "gpu": "gpu_info",
    "gpu_layers": "n_gpu_layers",
    "tensor_overrides": "tensor_buft_overrides",
    "file": "model_filename",
    "model_size_[gib]": "size",
    "num._of_par.": "params",
    "num._of_parameters": "params",
    "batch_size": "n_batch",
    "microbatch_size": "n_ubatch",
    "k_type": "type_k",
    "v_type": "type_v",
    "flashattention": "flash_attn",
    "ggml_op": "operation",
    "op_parameters": "parameters",
}
_QUANTS = ("quant", "quantization", "type")
_SWITCHES = {"yes": 1, "no": 0}
_SHORT_QUANTISATION = re.compile(r"\b(Q\d_K)_([SML])\b")
_SIZES = {"S": "Small", "M": "Medium", "L": "Large"}
_COUNTS_FLOPS = ("MUL_MAT", "FLASH_ATTN", "CONV_")
_MIXED_UNITS = Note(
    kind="caveat",
    text="compare-llama-bench.py prints GB/s under FLOPS for an operation that counts no FLOPs. "
    "Its speedup holds, but its unit may not.",
)


@dataclass(frozen=True)
class _Column:
    key: str
    arm: str
    metric: dict[str, Any]
    factor: float


def _columns(record: Record) -> Iterator[_Column]:
    units = {key: unit for key, title in record.titles.items() if (unit := _UNIT.search(title))}
    has_two_arms = len(units) == 2 and "speedup" in record.fields  # whatever a branch is called
    for key, unit in units.items():
        title = record.titles[key]
        arm = arm_in(title, unit)
        if is_derived(arm) and not has_two_arms:
            continue
        arm = title if arm[:1] in ("", "#") else arm
        if unit["prefix"] is not None:
            prefix = unit["prefix"].upper().replace("K", "k")
            yield _Column(key, arm, _GFLOPS, backend_ops.PREFIXES[prefix] / 1e9)
        elif unit[0].lower() == "t/s":
            yield _Column(key, arm, TOKENS_PER_SEC, 1)
        else:
            yield _Column(key, arm, _BANDWIDTH, backend_ops.GB_PER_GIB)


def _recognises(record: Record) -> bool:
    keys = {_OWN_NAMES.get(key, key) for key in record.fields}
    if not (record.is_header and keys & {"test", "operation"}):
        return False
    is_rate = "test" in keys
    return any((column.metric is TOKENS_PER_SEC) == is_rate for column in _columns(record))


def _read(part: Part) -> Reading:
    reading = Reading(notes=[UNPAIRED])
    columns = list(_columns(part.records[0]))
    first_rate = columns[0].key
    if "(" in part.records[0].titles[first_rate]:  # by hand, the baseline need not come first
        columns.sort(key=lambda column: not _TRUNK.fullmatch(column.arm))
    for record in part.records:
        if "test#2" in record.fields:
            raise UsageError(f"{record.where} is under two columns named test. Split the table.")
        case, settings = _subject(record, first_rate)
        if case is None:
            reading.skipped.append(f"{record.where} names no test such as pp512.")
            continue
        row = {"case": case, "settings": settings}
        stated = [column for column in columns if record.fields[column.key].strip("-–— ")]
        reading.add_contest([_measure(row, record, column) for column in stated])
    rows = reading.measurements
    reading.notes += backend_ops.conversions(rows)
    flops = (str(row.case.get("op")) for row in rows if row.metric == "gflops")
    if not all(operation.startswith(_COUNTS_FLOPS) for operation in flops):
        reading.notes.append(_MIXED_UNITS)
    return reading


def _subject(record: Record, first_rate: str) -> tuple[Params | None, Params]:
    """The case and the settings, from the columns before the rates."""
    keys = list(record.fields)
    cells = {_OWN_NAMES.get(key, key): record.fields[key] for key in keys[: keys.index(first_rate)]}
    stated = long_names({key: _SWITCHES.get(cell.lower(), cell) for key, cell in cells.items()})
    if "model_type" not in stated and (key := next((k for k in _QUANTS if k in stated), None)):
        stated["model_type"] = stated.pop(key)
    if "model_type" in stated:  # so that it joins llama-bench's own rows
        short = str(stated["model_type"])
        stated["model_type"] = _SHORT_QUANTISATION.sub(lambda m: f"{m[1]} - {_SIZES[m[2]]}", short)
    case: Params | None = None
    if "test" not in record.fields and "operation" in stated:
        case = backend_ops.case_of(str(stated.pop("operation")), str(stated.pop("parameters", "")))
    elif test := table_test(record.fields | stated):
        case = {"model": model_of(stated) or "model", "test": test}
    backend = {"backends": stated["backends"]} if "backends" in stated else {}
    return case, settings_of(stated) | backend


def _measure(row: dict[str, Any], record: Record, column: _Column) -> Measurement:
    cell = record.fields[column.key]
    numbers = values.mean_and_deviation(cell, f"{record.where}: {record.titles[column.key]}")
    row = row | {"arm": column.arm, **column.metric}
    if numbers["value"] is None:
        return Measurement(**row, status="incomplete", cause=f"the table states {cell[:40]!r}")
    scaled = {key: value * column.factor for key, value in numbers.items() if value is not None}
    return Measurement(**row, **scaled, status="ok")


READER = Reader("compare-llama-bench.py", _recognises, _read)
