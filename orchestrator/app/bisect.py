"""Bisecting, from a new directory or an old one to the ending."""

import shutil
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import read_stored
from orchestrator.app.bisect_plan import Bisecting
from orchestrator.app.bisect_steps import Steps
from orchestrator.app.conclude import conclude, is_concluded, tracker_for
from orchestrator.app.ending import Ending, Stop, ending_of
from orchestrator.app.later import note_as_unlogged
from orchestrator.app.listener import Listener
from orchestrator.app.sweep import refuse_if_taken
from orchestrator.engine.run import Run
from orchestrator.engine.signals import signals_raise
from orchestrator.errors import ExitStatus
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.bisect_progress import opening
from orchestrator.spec.config import Config
from orchestrator.spec.validation import validate


def bisect(bisecting: Bisecting, path: Path, listener: Listener) -> Ending:
    refuse_if_taken(path)
    directory = RunDirectory(path.resolve())
    was_empty = not path.exists() or not any(path.iterdir())
    listener.say(opening(bisecting.record))
    try:
        with signals_raise(), _machine_to_itself(bisecting, directory, listener):
            if not listener.waits:
                note_as_unlogged(directory.path, bisecting.config, bisecting.record.origin)
            stop = Steps(bisecting, directory, listener.say).run()
            if stop and not _has_started(directory):
                return Ending(None, stop.status, stop)
            return _conclude(directory, bisecting.config, stop, listener)
    finally:
        if not _has_started(directory):
            directory.bisection_file.unlink(missing_ok=True)
            if was_empty:
                shutil.rmtree(path, ignore_errors=True)


def resume_bisection(
    directory: RunDirectory, listener: Listener, retry_failed: bool, more_s: float | None
) -> Ending:
    source = read_stored(directory.path)
    if source.is_finished and not (retry_failed or more_s):
        config = validate(Config, source.config)
        if not is_concluded(source):
            return _conclude(directory, config, None, listener)
        is_worth_a_retry = source.result.bisection and source.result.bisection.skipped
        hint = " --retry-failed tries its failed commits again." if is_worth_a_retry else ""
        listener.say(f"{directory.path} is finished, so there is nothing to resume.{hint}")
        return _with_status(ending_of(source, config), source)
    bisecting = Bisecting.restored(directory.read_bisection())
    with signals_raise(), _machine_to_itself(bisecting, directory, listener):
        # Another process may have gone on with it while this one waited.
        bisecting = replace(bisecting, record=directory.read_bisection())
        stop = Steps(bisecting, directory, listener.say, retry_failed, more_s or 0).run()
        return _conclude(directory, bisecting.config, stop, listener)


def _machine_to_itself(
    bisecting: Bisecting, directory: RunDirectory, listener: Listener
) -> AbstractContextManager[None]:
    """For all steps at once. Arms that are yet to be built take every device."""
    sweep = bisecting.sweep_of(bisecting.ends(0))
    return Run(sweep, directory, (), listener.say).machine_to_itself()


def _has_started(directory: RunDirectory) -> bool:
    return any(directory.path.glob("*/manifest.json"))


def _conclude(
    directory: RunDirectory, config: Config, stop: Stop | None, listener: Listener
) -> Ending:
    tracker = tracker_for(config, directory.read_bisection().origin, listener.say)
    source = read_stored(directory.path)
    return _with_status(conclude(source, config, tracker, stop, listener), source)


def _with_status(ending: Ending, source: Source) -> Ending:
    bisection = source.result.bisection
    has_failed = bisection and bisection.outcome == "failed" and not ending.stop
    return replace(ending, status=ExitStatus.NOTHING_MEASURED) if has_failed else ending
