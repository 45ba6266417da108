"""Working off a backlog. It may be killed at any point, and started again."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import read_stored
from orchestrator.app.later import URI_VARIABLE
from orchestrator.errors import UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor
from orchestrator.reports.formats import write_reports
from orchestrator.tracking.backlog import Backlog
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.store import StoreError, display_uri, timeout_s
from orchestrator.vocabulary import counted

_LONGEST_SILENCE_S = 30.0


def catch_up(backlog: Backlog, say: Callable[[str], None] = lambda _: None) -> None:
    """What fails is told, and also kept for the next command to tell."""
    if not (runs := {*backlog.due("draw"), *backlog.due("log")}):
        return
    say(f"Bringing MLflow up to date with {counted(len(runs), 'run')}.")
    with backlog.to_itself():
        failures = list(_work_off(backlog))
        backlog.failure_file.unlink(missing_ok=True)
        for failure in failures:
            say(f"warning: {failure}")
        if failures:
            backlog.failure_file.write_text(failures[-1])


def catch_up_after(run: Path, backlog: Backlog, say: Callable[[str], None]) -> None:
    """For a run that has waited for MLflow itself. A store that has just failed is left alone."""
    if backlog.uri and not RunDirectory(run).unlogged_file.exists():
        backlog.remove(run, "log")
        catch_up(backlog, say)


def _work_off(backlog: Backlog) -> Iterator[str]:
    """Gives a sentence for each failure."""
    by_experiment: dict[str, list[Source]] = {}
    undrawn, unlogged = backlog.due("draw"), backlog.due("log")
    for run in dict.fromkeys([*undrawn, *unlogged]):
        try:
            source = read_stored(run)
            if run in unlogged:
                Redactor().files_under(RunDirectory(run).log_dir)  # a killed run has not
                by_experiment.setdefault(source.config["tracking"]["experiment"], []).append(source)
            if run in undrawn:
                write_reports(source, source.config["sort"])
        except UsageError as error:
            backlog.remove(run, "log")
            yield f"{run} could not be read: {error}"
        except Exception as error:  # one run must not hold up the others
            yield f"the reports of {run} were not written: {error}"
        backlog.remove(run, "draw")
    for experiment, sources in by_experiment.items():
        assert backlog.uri is not None
        try:
            _log(backlog, Destination(backlog.uri, experiment), sources)
        except StoreError as error:
            yield (
                f"MLflow at {display_uri(backlog.uri)} was not written: {error}. Nothing is lost: "
                "each `orchestrator ab` and `orchestrator ui` tries again."
            )


def _log(backlog: Backlog, destination: Destination, sources: list[Source]) -> None:
    from orchestrator.app.sync import sync  # slow to import, and mostly nothing is due

    for source, _ in sync(destination, sources, timeout_s(_LONGEST_SILENCE_S), lambda _: None):
        RunDirectory(source.path).unlogged_file.unlink(missing_ok=True)
        backlog.remove(source.path, "log")


if __name__ == "__main__":
    catch_up(Backlog(os.environ[URI_VARIABLE] or None))
