"""Leaving a run's plots and MLflow to the background, where `catch_up` runs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.engine.idle_work import start_when_idle
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.formats import write_reports
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.tracking.backlog import Backlog
from orchestrator.tracking.store import store_uri

# Not an argument, which anyone can list.
URI_VARIABLE = "ORCHESTRATOR_BACKLOG_URI"


def note_as_unlogged(path: Path, config: Config, origin: Origin) -> None:
    """Before the first job, so that MLflow gets the run even if this process is killed."""
    if config.tracking.enabled:
        with suppress(OSError):  # `hand_over` then fails too
            backlog_of(config, origin).add(path, "log")


def hand_over(source: Source, config: Config, say: Callable[[str], None]) -> bool:
    """Writes the reports, but for the plots that are slow to draw. False if it could not."""
    backlog = backlog_of(config, source.runs[0].manifest.origin)
    try:
        if backlog.uri:
            RunDirectory(source.path).unlogged_file.touch()
        write_reports(source, config.sort, is_draft=True)
        backlog.add(source.path, "draw")
        if backlog.uri:
            backlog.add(source.path, "log")
        with suppress(FileNotFoundError):
            say(f"warning: after an earlier run, {backlog.failure_file.read_text()}")
        queue = backlog.folder / "waiting.lock"
        start_when_idle("orchestrator.app.catch_up", queue, {URI_VARIABLE: backlog.uri or ""})
    except OSError:
        return False
    return True


def backlog_of(config: Config, origin: Origin) -> Backlog:
    tracking = config.tracking
    return Backlog(store_uri(tracking.uri, origin.launch_dir) if tracking.enabled else None)
