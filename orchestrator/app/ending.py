"""How a sweep ended, and the exit status that follows from it."""

from dataclasses import dataclass

from orchestrator.analysis.gate import bisect_doubts, check_failures, gate_failures, proven_losses
from orchestrator.analysis.merged import FAILED_JOB
from orchestrator.analysis.result import Result
from orchestrator.analysis.source import Source
from orchestrator.engine.signals import Signalled
from orchestrator.errors import ExitStatus
from orchestrator.spec.config import Config
from orchestrator.spec.validation import validate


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
    parts = _parts(source, config)
    failed_jobs = [note.text for note in source.result.notes if note.kind == FAILED_JOB]
    if any(own.gate == "bisect" for _, own in parts):
        return _for_git_bisect(source, [result for result, _ in parts], failed_jobs)
    gate: list[str] = []
    check: list[str] = []
    undecided = 0
    for result, own in parts:
        if own.gate:
            gate += gate_failures(result, strict=own.gate == "strict", threshold=own.plan.margin)
        if own.gate is True:
            undecided += sum(row.verdict == "undecided" for row in result.comparisons)
        if own.check:
            check += check_failures(result)
    has_no_value = all(row.status != "ok" for row in source.result.measurements)
    has_no_winner = any(tuning.arm is None for tuning in source.result.tunings)
    if gate or check:
        status = ExitStatus.GATE_FAILED
    elif failed_jobs or has_no_value or has_no_winner:
        status = ExitStatus.NOTHING_MEASURED
    else:
        status = ExitStatus.FINISHED
    is_gated = any(own.gate or own.check for _, own in parts)
    passed = undecided if status == ExitStatus.FINISHED else 0
    return Ending(source, status, None, tuple(gate), tuple(check), is_gated, passed)


def _parts(source: Source, config: Config) -> list[tuple[Result, Config]]:
    """The whole, unless a multirun's jobs are to be judged on different terms."""
    terms = {(own["gate"], own.get("check"), own["plan"]["margin"]) for own in source.job_configs}
    if len(terms) <= 1:
        return [(source.result, config)]
    return [(run.result, validate(Config, run.manifest.config)) for run in source.runs]


def _for_git_bisect(source: Source, results: list[Result], failed_jobs: list[str]) -> Ending:
    if losses := [loss for result in results for loss in proven_losses(result)]:
        return Ending(source, ExitStatus.GATE_FAILED, gate_failures=tuple(losses), is_gated=True)
    doubts = (*(doubt for result in results for doubt in bisect_doubts(result)), *failed_jobs)
    status = ExitStatus.SKIP_COMMIT if doubts else ExitStatus.FINISHED
    return Ending(source, status, is_gated=True, doubts=doubts)
