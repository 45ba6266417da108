"""The lines that onnxruntime's kernel_explorer prints for its int4 and dense matrix products."""

import math
import re
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.readers import values
from orchestrator.readers.reader import SECONDS, Part, Reader, Reading
from orchestrator.vocabulary import Params

_LINE = re.compile(
    r"\s*(?:(?P<us>[\d.,]+)\s+us\s+(?P<rate>[\d.,]+)\s+GB/s|not supported)\s+(?P<dtype>\w+)"
    r"\s+m=(?P<m>\d{1,9})\s+n=(?P<n>\d{1,9})\s+k=(?P<k>\d{1,9})"
    r"(?:\s+is_symmetric=(?P<symmetric>true|false))?\s+(?P<name>\S.*)",
    re.IGNORECASE,
)
_WEIGHTS_PER_SCALE = 32
_RECOMPUTED = Note(
    kind="converted",
    text="kernel_explorer counts int4 weights at the activations' width. Here GB/s counts the "
    "bytes that are stored, in blocks of 32 weights.",
)


def _read(part: Part) -> Reading:
    rows = []
    for record in part.records:
        match = _LINE.match(record.fields["text"])
        if match and not "is_symmetric=".startswith(match["name"][:13].lower()):
            rows.append(_row(match, record.where))
        else:
            part.damage = f"{record.where} is cut off"
    is_quantised = any("symmetric" in row.case for row in rows)
    return Reading(rows, [_RECOMPUTED] if is_quantised else [])


def _row(match: re.Match[str], where: str) -> Measurement:
    case: Params = {key: int(match[key]) for key in "mnk"}
    if match["symmetric"]:
        case["symmetric"] = match["symmetric"].lower() == "true"
    case["dtype"] = match["dtype"]
    outcome: dict[str, Any] = {"status": "unsupported", "cause": "the kernel does not support it"}
    if match["us"] and (seconds := values.number(match["us"], where) / 1e6):
        rate = values.number(match["rate"], where)
        if match["symmetric"]:
            rate = _int4_bytes(case) / seconds / 1e9
        outcome = {"status": "ok", "value": seconds, "gb_per_sec": rate}
    return Measurement(case=case, arm=match["name"].strip(), **SECONDS, **outcome)


def _int4_bytes(case: Params) -> float:
    m, n, k = (int(case[key]) for key in "mnk")
    width = 4 if case["dtype"] == "float32" else 2
    blocks = math.ceil(k / _WEIGHTS_PER_SCALE)
    zero_points = 0 if case["symmetric"] else n * math.ceil(blocks / 2)
    return n * blocks * (_WEIGHTS_PER_SCALE / 2 + width) + zero_points + m * (k + n) * width


READER = Reader("kernel_explorer", lambda _: False, _read, console_line=_LINE)
