"""After the measuring: the table, the reports, MLflow and the exit status, in that order."""

import shlex
from collections.abc import Callable
from contextlib import suppress

from orchestrator.analysis.source import Source
from orchestrator.app.ending import Ending, Stop, ending_of, interrupted
from orchestrator.app.later import hand_over
from orchestrator.app.listener import Listener
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.formats import REPORT_FILES, write_reports
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.tracking.store import display_uri, store_uri
from orchestrator.tracking.tracker import Tracker


def tracker_for(config: Config, origin: Origin, say: Callable[[str], None]) -> Tracker | None:
    if not config.tracking.enabled:
        return None
    uri = store_uri(config.tracking.uri, origin.launch_dir)
    experiment, budget_s = config.tracking.experiment, config.plan.budget_s
    return Tracker(uri, experiment, lambda message: say(f"warning: {message}"), budget_s)


def conclude(
    source: Source, config: Config, tracker: Tracker | None, stop: Stop | None, listener: Listener
) -> Ending:
    try:
        with signals_raise():
            try:
                listener.show(source, config)
            finally:  # a table that cannot be drawn must not cost the reports
                _store(source, config, tracker, stop, listener)
    except Signalled as signalled:
        stop = interrupted(signalled)
    finally:
        if tracker is not None:
            tracker.close()
    return ending_of(source, config, stop)


def is_concluded(source: Source) -> bool:
    """False if it was killed after its last job, and still owes a report or its MLflow runs."""
    written = max((run.directory.journal_file.stat().st_mtime for run in source.runs), default=0)
    reports = [source.path / name for name in REPORT_FILES]
    has_reports = all(path.exists() and path.stat().st_mtime >= written for path in reports)
    return has_reports and not RunDirectory(source.path).unlogged_file.exists()


def _store(
    source: Source,
    config: Config,
    tracker: Tracker | None,
    stop: Stop | None,
    listener: Listener,
) -> None:
    say = listener.say
    say(f"Run directory: {source.path}")
    if stop is not None and stop.status != ExitStatus.STOPPED_SHORT:
        return  # whoever sent a signal does not want to wait
    if not listener.waits and source.runs and hand_over(source, config, say):
        if config.tracking.enabled:
            say(f"MLflow gets it in the background: `{_ui_command(config)}` opens it.")
        return
    if tracker is not None:
        tracker.get_ready()
    unlogged = RunDirectory(source.path).unlogged_file
    try:
        if tracker is not None:
            unlogged.touch()
        write_reports(source, config.sort)
    except OSError as error:
        say(f"warning: the reports were not written ({error}). `orchestrator report` makes them.")
    if tracker is not None and tracker.finish(source):
        with suppress(OSError):
            unlogged.unlink()
        say(f"Logged to MLflow: `{_ui_command(config)}` opens it.")


def _ui_command(config: Config) -> str:
    uri = config.tracking.uri
    return shlex.join(["orchestrator", "ui", *(["--uri", display_uri(uri)] if uri else [])])
