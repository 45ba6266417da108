"""Finishing an interrupted sweep or multirun."""

import platform
from collections.abc import Mapping
from pathlib import Path

from orchestrator.analysis.more_time import More, can_go_on, open_cases
from orchestrator.analysis.question import Question, Scope
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.stored import read_stored
from orchestrator.app.bisect import resume_bisection
from orchestrator.app.conclude import conclude, is_concluded, tracker_for
from orchestrator.app.ending import Ending, Stop, ending_of, interrupted
from orchestrator.app.listener import Listener
from orchestrator.app.member import run_member
from orchestrator.app.sweep import execute
from orchestrator.engine.resume import rebuild_sweep, refuse_more
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor
from orchestrator.spec.config import Config
from orchestrator.spec.validation import validate


def resume(
    path: Path,
    listener: Listener,
    retry_failed: bool = False,
    more_s: float | None = None,
    question: Question | None = None,
) -> Ending:
    if not path.is_dir():
        raise UsageError(f"there is no directory {path}. `orchestrator compare` lists the runs.")
    directory = RunDirectory(path.resolve())
    if bisection := directory.bisection:
        if question:
            raise UsageError("--only and --skip are not for a bisection.")
        return resume_bisection(bisection, listener, retry_failed, more_s)
    only = None
    if RunDirectory(directory.path.parent).multirun_file.is_file():  # one job of a multirun
        directory, only = RunDirectory(directory.path.parent), directory.path.name
    source = read_stored(directory.path)
    config = validate(Config, source.config)
    shares = {} if more_s is None else _shares(source, only, more_s, question)
    if not shares and not _has_work(source, retry_failed):
        if not is_concluded(source):
            return _conclude_late(source, config, listener)
        hint = " --retry-failed runs its failed arms again." if _has_work(source, True) else ""
        listener.say(f"{path} is finished, so there is nothing to resume.{hint}")
        return ending_of(source, config)
    if directory.multirun_file.exists():
        return _resume_multirun(directory, only, config, listener, retry_failed, shares)
    manifest = directory.read_manifest()
    sweep = rebuild_sweep(manifest.config, manifest.origin)
    run = Run(sweep, directory, manifest.command, listener.say, shares.get(directory.path))
    return execute(run, listener, retry_failed)


def _shares(
    source: Source, only: str | None, more_s: float, question: Question | None
) -> dict[Path, More]:
    """By run directory: equal ones for the runs chosen, with something open, or else for all."""
    runs = [run for run in source.runs if only in (None, run.directory.path.name)]
    runs = [run for run in runs if can_go_on(run.manifest)] or runs
    if question and not source.is_finished:  # what it leaves out would pass for finished
        raise UsageError("--only and --skip need a finished run. Resume it without them first.")
    if question and runs:
        scope = question.scope_of([(run.tally.manifest, run.swept) for run in runs])
        chosen = [(run, own) for run in runs if (own := _focus(run, scope))]
        shares = [(run, More(more_s / len(chosen), focus)) for run, focus in chosen]
    else:
        runs = [run for run in runs if open_cases(run.tally)] or runs
        shares = [(run, More(more_s / len(runs))) for run in runs]
    for run, more in shares:
        refuse_more(run.tally, more, platform.node())
    return {run.directory.path: more for run, more in shares}


def _focus(run: StoredRun, scope: Scope) -> dict[str, list[str]]:
    arms = {key: scope.arms_on(case.case, run.swept) for key, case in run.tally.cases.items()}
    return {key: list(own) for key, own in arms.items() if own}


def _has_work(source: Source, retry_failed: bool) -> bool:
    has_failures = any(row.status != "ok" for row in source.result.measurements)
    return not source.is_finished or (retry_failed and has_failures)


def _conclude_late(source: Source, config: Config, listener: Listener) -> Ending:
    """Nothing is measured, so the programs may have changed, and the secrets be unset."""
    for run in source.runs:
        Redactor().files_under(run.directory.log_dir)
    tracker = tracker_for(config, source.runs[0].manifest.origin, listener.say)
    return conclude(source, config, tracker, None, listener)


def _resume_multirun(
    parent: RunDirectory,
    only: str | None,
    config: Config,
    listener: Listener,
    retry_failed: bool,
    shares: Mapping[Path, More],
) -> Ending:
    """A job that is refused does not hold up the others."""
    multirun = parent.read_multirun()
    stop, has_run = None, False
    refusals: dict[str, UsageError] = {}
    try:
        with signals_raise():
            for member in (m for m in multirun.members if only in (None, m.directory)):
                directory = RunDirectory(parent.path / member.directory)
                has_started = directory.manifest_file.exists()
                more = shares.get(directory.path)
                if more or not has_started or _has_work(read_stored(directory.path), retry_failed):
                    listener.say(f"Job {member.directory} {' '.join(member.overrides)}")
                    try:
                        sweep = rebuild_sweep(member.config, multirun.origin)
                        run = Run(sweep, directory, multirun.command, listener.say, more)
                        run_member(run, listener, retry_failed)
                        has_run = True
                    except UsageError as error:
                        refusals[member.directory] = error
    except Signalled as signalled:
        stop = interrupted(signalled)
    if refusals and not has_run and stop is None:
        raise next(iter(refusals.values()))
    for job, refusal in refusals.items():
        listener.say(f"error in job {job}: {refusal}")
        stop = stop or Stop(ExitStatus.STOPPED_SHORT, f"job {job} could not go on.")
    tracker = tracker_for(config, multirun.origin, listener.say)
    return conclude(read_stored(parent.path), config, tracker, stop, listener)
