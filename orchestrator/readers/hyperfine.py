"""hyperfine's `--export-json`."""

from statistics import fmean, stdev
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.errors import UsageError
from orchestrator.readers import values
from orchestrator.readers.document import SECONDS, Document, Reading, results_with


def read(document: Document) -> Reading | None:
    rows = [_row(result, where) for where, result in results_with(document, "command")]
    return Reading(rows, is_contest=True) if rows else None


def _row(result: dict[str, Any], where: str) -> Measurement:
    if not result["command"]:
        raise UsageError(f"{where} has no command.")
    row: dict[str, Any] = {"case": {}, "arm": str(result["command"]).strip(), **SECONDS}
    codes = result.get("exit_codes")
    if isinstance(codes, list) and (bad := [code for code in codes if values.setting(code) != 0]):
        ending = "a signal" if bad[0] is None else f"exit {bad[0]}"
        cause = f"{len(bad)} of {len(codes)} runs ended with {ending}"
        return Measurement(**row, status="runtime_error", cause=cause)
    times = result.get("times")
    if not isinstance(times, list) or not times:
        raise UsageError(f"{where} has no list of times, which hyperfine's --export-json writes.")
    # hyperfine subtracts the shell's start-up, which can leave 0.
    times = [values.number(time, f"{where}.times") for time in times]
    mean = values.number(result.get("mean", fmean(times)), f"{where}.mean")
    if mean == 0:
        cause = "it is too quick to tell from the shell's start-up; run hyperfine with -N"
        return Measurement(**row, status="incomplete", cause=cause)
    for key in ("user", "system"):
        if result.get(key) is not None:
            row[f"{key}_seconds"] = values.number(result[key], f"{where}.{key}")
    return Measurement(
        **row,
        status="ok",
        value=mean,
        samples=times,
        sample_count=len(times),
        stddev=stdev(times) if len(times) > 1 else None,
    )
