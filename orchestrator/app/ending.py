"""How a sweep ended, and the exit status that follows from it."""

from dataclasses import dataclass

from orchestrator.analysis.gate import bisect_doubts, check_failures, gate_failures, proven_losses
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
    check_failures: tuple[str, ...] = ()
    is_gated: bool = False
    """Whether a gate or a check was applied."""
    passed_undecided: int = 0
    """The comparisons that a gate let through without a verdict."""
    doubts: tuple[str, ...] = ()
    """Why `git bisect run` is told to skip the commit."""


def ending_of(source: Source, config: Config, stop: Stop | None = None) -> Ending:
    if stop is None and not source.is_finished:
        stop = Stop(ExitStatus.STOPPED_SHORT, "not every job has finished.")
    if stop is not None:
        return Ending(source, stop.status, stop)
    if config.gate == "bisect":
        return _for_git_bisect(source)
    result, gate, check = source.result, [], []
    if config.gate:
        gate = gate_failures(result, strict=config.gate == "strict", threshold=config.plan.margin)
    if config.check:
        check = check_failures(result)
    has_failed_job = any(note.kind == FAILED_JOB for note in result.notes)
    if gate or check:
        status = ExitStatus.GATE_FAILED
    elif has_failed_job or all(row.status != "ok" for row in result.measurements):
        status = ExitStatus.NOTHING_MEASURED
    else:
        status = ExitStatus.FINISHED
    is_gated = bool(config.gate or config.check)
    has_passed = config.gate is True and status == ExitStatus.FINISHED
    undecided = sum(has_passed and row.verdict == "undecided" for row in result.comparisons)
    return Ending(source, status, None, tuple(gate), tuple(check), is_gated, undecided)


def _for_git_bisect(source: Source) -> Ending:
    if losses := proven_losses(source.result):
        return Ending(source, ExitStatus.GATE_FAILED, gate_failures=tuple(losses), is_gated=True)
    doubts = bisect_doubts(source.result)
    doubts += (note.text for note in source.result.notes if note.kind == FAILED_JOB)
    status = ExitStatus.SKIP_COMMIT if doubts else ExitStatus.FINISHED
    return Ending(source, status, is_gated=True, doubts=tuple(doubts))
