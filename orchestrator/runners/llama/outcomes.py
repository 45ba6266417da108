"""What a process of llama-bench means for each of its tests."""

import re
from dataclasses import replace

from orchestrator.llama_output.failures import Failure, classify
from orchestrator.runners.llama.devices import Wish, device_of, doubts, wrong_device
from orchestrator.runners.llama.placement import Placement
from orchestrator.runners.llama.rows import Row, ignored_setting, tokens_per_sec
from orchestrator.runners.outcome import Outcome, timed_out
from orchestrator.runners.processes.spawner import Execution

_REFUSED_VALUE = re.compile(r"error: invalid parameter for argument: .*")
_NO_CONTEXT = "failed to create context"
_REFUSED_COMBINATION = re.compile(
    r"^llama_(?:init_from_model|new_context_with_model): (.*(?:requires|cannot|must|does not).*)",
    re.MULTILINE,
)
_WHY_NOT_LOADED = re.compile(r"error loading model: .*")


def outcome_of_rows(
    rows: list[Row], wish: Wish, placement: Placement | None, execution: Execution, discarded: int
) -> Outcome:
    row = rows[0]
    speeds = tokens_per_sec(row)
    measured = Outcome(warmup=speeds[:discarded], samples=speeds[discarded:])
    failure = ignored_setting(rows, wish.asked) or wrong_device(
        row, wish, placement, execution.stderr
    )
    if failure is None and not measured.samples:
        failure = Failure("unsupported", "this build ignores the number of repetitions")
    if failure is None:
        device, caveats = device_of(row, wish, placement), doubts(row, wish, placement)
        return replace(measured, device=device, caveats=caveats)
    return replace(
        measured,
        status=failure.status,
        cause=failure.cause,
        excerpt=execution.excerpt,
        permanent=failure.status == "unsupported",
    )


def outcome_of_silence(execution: Execution, has_rows: bool, timeout_s: float) -> Outcome:
    if execution.start_error:
        return Outcome("runtime_error", execution.start_error)
    log = execution.stderr + "\n" + execution.stdout * (not has_rows)
    if refusal := _REFUSED_VALUE.search(log):
        return Outcome("unsupported", f"this build refuses a value: {refusal[0]}", permanent=True)
    if _NO_CONTEXT in log and (reasons := _REFUSED_COMBINATION.findall(log)):
        return Outcome("unsupported", reasons[-1], execution.excerpt, permanent=True)
    if reason := _WHY_NOT_LOADED.search(log):
        return Outcome("load_error", reason[0], execution.excerpt)
    failure = classify(log, has_rows=has_rows, exit_code=execution.exit_code or None)
    if execution.timed_out and (failure is None or failure.status != "hang"):
        return timed_out(timeout_s, execution.excerpt)
    if failure is None or failure.status == "cpu_fallback":
        failure = Failure("incomplete", "it ended without a result for this test")
    return Outcome(failure.status, failure.cause, execution.excerpt)
