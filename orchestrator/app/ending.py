"""How a sweep ended, and the exit status that follows from it."""

from dataclasses import dataclass

from orchestrator.analysis.gate import gate_failures
from orchestrator.analysis.merged import FAILED_JOB
from orchestrator.analysis.source import Source
from orchestrator.engine.signals import Signalled
from orchestrator.errors import ExitStatus
from orchestrator.spec.config import Config


@dataclass(frozen=True)
class Stop:
    """Why a sweep did not come to its end."""

    status: int
    reason: str


def interrupted(signalled: Signalled) -> Stop:
    return Stop(signalled.status, "it was interrupted.")


@dataclass(frozen=True)
class Ending:
    source: Source | None
    """None if it was stopped before the first job."""
    status: int
    stop: Stop | None = None
    gate_failures: tuple[str, ...] = ()
    check_failure: str | None = None


def ending_of(source: Source, config: Config, stop: Stop | None = None) -> Ending:
    if stop is None and not source.is_finished:
        stop = Stop(ExitStatus.STOPPED_SHORT, "not every job has finished.")
    if stop is not None:
        return Ending(source, stop.status, stop)
    result, failures, check_failure = source.result, [], None
    if config.gate:
        strict = config.gate == "strict"
        failures = gate_failures(result, strict=strict, threshold=config.plan.margin)
    statuses = [row.status for row in result.measurements]
    if config.check and (wrong := sum(status not in ("ok", "unsupported") for status in statuses)):
        check_failure = f"{wrong} of {len(statuses)} results are not right."
    if check_failure or (failures and "ok" in statuses):
        status = ExitStatus.GATE_FAILED
    elif "ok" not in statuses or any(note.kind == FAILED_JOB for note in result.notes):
        status = ExitStatus.NOTHING_MEASURED
    else:
        status = ExitStatus.FINISHED
    return Ending(source, status, None, tuple(failures), check_failure)
