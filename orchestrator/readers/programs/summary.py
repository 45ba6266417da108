"""`summary.json`: a rate for each model, backend and test."""

from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_test, parse_test
from orchestrator.readers import values
from orchestrator.readers.reader import TOKENS_PER_SEC, Part, Reader, Reading, listed, lists


def _read(part: Part) -> Reading:
    return Reading([_row(own, where) for where, own in listed(part, "results", "tokens_per_sec")])


def _row(result: dict[str, Any], where: str) -> Measurement:
    for key in ("model", "backend", "test"):
        if result.get(key) in (None, ""):
            raise UsageError(f"{where} has no {key}.")
    model, backend, test = (str(result[key]).strip() for key in ("model", "backend", "test"))
    if parsed := parse_test(test):
        test = name_of_test(*parsed)
    rate = values.number(result["tokens_per_sec"] or 0, f"{where}.tokens_per_sec")
    return Measurement(
        case={"model": model, "test": test},
        arm=backend,
        status="ok" if rate else "incomplete",
        cause=None if rate else "the summary states no rate",
        value=rate or None,
        **TOKENS_PER_SEC,
    )


READER = Reader("a summary.json", lambda record: lists(record, "results", "tokens_per_sec"), _read)
