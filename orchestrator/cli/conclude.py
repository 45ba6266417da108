"""After the measuring: the table, the reports, MLflow and the exit status, in that order."""

import shlex
import sys
from dataclasses import dataclass

from orchestrator.analysis.gate import gate_failures
from orchestrator.analysis.merged import FAILED_JOB
from orchestrator.analysis.result import Result
from orchestrator.analysis.source import Source
from orchestrator.cli.messages import say
from orchestrator.engine.signals import Signalled
from orchestrator.errors import ExitStatus
from orchestrator.journal.naming import RUN_DIRECTORY_IS
from orchestrator.reports.formats import print_source, write_reports
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.tracking.store import display_uri, store_uri
from orchestrator.tracking.tracker import Tracker


@dataclass(frozen=True)
class Stop:
    """Why a sweep did not come to its end."""

    status: int
    reason: str


def interrupted(signalled: Signalled) -> Stop:
    return Stop(signalled.status, "it was interrupted.")


def tracker_for(config: Config, origin: Origin) -> Tracker | None:
    if not config.tracking.enabled:
        return None
    uri = store_uri(config.tracking.uri, origin.launch_dir)
    return Tracker(uri, config.tracking.experiment, lambda message: say(f"warning: {message}"))


def conclude(
    source: Source,
    config: Config,
    tracker: Tracker | None,
    stop: Stop | None,
    format: str = "table",
) -> int:
    try:
        try:
            print_source(source, format, config.sort)
            sys.stdout.flush()
        finally:  # also when stdout is a pipe that has closed
            _store(source, config, tracker, stop)
    finally:
        if tracker is not None:
            tracker.close()
    if stop is not None or not source.is_finished:
        resume = shlex.join(["orchestrator", "resume", str(source.path)])
        say(f"Stopped short: {stop.reason if stop else 'not every job has finished.'}")
        say(f"Every finished job is kept. To go on: {resume}")
        return stop.status if stop else ExitStatus.STOPPED_SHORT
    return exit_status(source.result, config)


def exit_status(result: Result, config: Config) -> int:
    failures = []
    if config.gate:
        strict = config.gate == "strict"
        failures = gate_failures(result, strict=strict, threshold=config.plan.margin)
        for failure in failures:
            say(f"Gate failed: {failure}")
    statuses = [row.status for row in result.measurements]
    if config.check and (wrong := sum(status not in ("ok", "unsupported") for status in statuses)):
        say(f"Check failed: {wrong} of {len(statuses)} results are not right.")
        return ExitStatus.GATE_FAILED
    if "ok" not in statuses:
        return ExitStatus.NOTHING_MEASURED
    if failures:
        return ExitStatus.GATE_FAILED
    has_failed_job = any(note.kind == FAILED_JOB for note in result.notes)
    return ExitStatus.NOTHING_MEASURED if has_failed_job else ExitStatus.FINISHED


def _store(source: Source, config: Config, tracker: Tracker | None, stop: Stop | None) -> None:
    say(f"{RUN_DIRECTORY_IS}{source.path}")
    if stop is not None and stop.status != ExitStatus.STOPPED_SHORT:
        return  # whoever sent a signal does not want to wait
    try:
        write_reports(source, config.sort)
    except OSError as error:
        say(f"warning: the reports were not written ({error}). `orchestrator report` makes them.")
    if tracker is not None and tracker.finish(source):
        uri = config.tracking.uri
        ui = shlex.join(["orchestrator", "ui", *(["--uri", display_uri(uri)] if uri else [])])
        say(f"Logged to MLflow: `{ui}` opens it.")
