"""Measuring a validated sweep, then storing, printing and publishing what came of it."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from orchestrator.analysis.result import Result
from orchestrator.analysis.summary import summarise
from orchestrator.analysis.tally import Tally
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.manifest import start_run
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.loop import Loop
from orchestrator.reports.markdown import render_markdown
from orchestrator.reports.progress import Progress
from orchestrator.reports.terminal import make_console, print_result
from orchestrator.runners.registry import open_runners
from orchestrator.spec.sweep import Sweep
from orchestrator.tracking.publish import publish
from orchestrator.tracking.store import store_uri


class _Signalled(BaseException):
    """Not an Exception, so that nothing on the way swallows it."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


def execute(sweep: Sweep, path: Path, command: Sequence[str]) -> int:
    directory = RunDirectory(path)
    if directory.manifest_file.exists():
        raise UsageError(f"hydra.run.dir: {path} already holds a run. Choose a new directory.")
    messages = make_console(stderr=True)
    tally = None
    signalled = None
    try:
        with _signals_raise(), open_runners(sweep, directory.log_dir) as runners:
            identities = {arm.name: runners[arm.name].identify(arm) for arm in sweep.arms}
            tally = Tally(start_run(directory, sweep, identities, command))
            with directory.open_journal() as journal, Progress(messages, tally) as progress:
                Loop(sweep, tally, runners, journal.append, progress).run()
    except _Signalled as stop:
        signalled = stop.status
    if tally is None:
        raise SystemExit(signalled)

    result = summarise(tally)
    directory.write("result.json", result.model_dump_json(indent=2) + "\n")
    directory.write("report.md", render_markdown(result, sweep.config.sort))
    print_result(make_console(), result, sweep.config.sort)
    messages.print(f"Run directory: {path}", soft_wrap=True)
    if signalled:
        raise SystemExit(signalled)  # ends a multirun too
    if sweep.config.tracking.enabled:
        _track(sweep, directory, result, messages)
    measured = any(row.status == "ok" for row in result.measurements)
    return ExitStatus.FINISHED if measured else ExitStatus.NOTHING_MEASURED


@contextmanager
def _signals_raise() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise _Signalled(number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _track(sweep: Sweep, directory: RunDirectory, result: Result, messages: Console) -> None:
    tracking = sweep.config.tracking
    uri = store_uri(tracking.uri, sweep.origin.launch_dir)
    try:
        publish(directory, result, uri, tracking.experiment)
    except Exception as error:  # the measurements are safe, whatever the store does
        reason = str(error).splitlines()[0] if str(error) else type(error).__name__
        messages.print(f"warning: MLflow was not written: {reason}", soft_wrap=True)
    else:
        messages.print(f"Logged to MLflow at {uri}; `orchestrator ui` opens it.", soft_wrap=True)
