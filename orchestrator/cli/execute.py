"""Measuring a validated sweep, and telling the user how it ended."""

import errno
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import read_stored, source_of
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.cli.conclude import Stop, conclude, interrupted, tracker_for
from orchestrator.cli.messages import say
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, StoppedShortError, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.progress import Progress
from orchestrator.reports.terminal import make_console
from orchestrator.schedule.order import Slot
from orchestrator.spec.sweep import Sweep
from orchestrator.tracking.tracker import Tracker

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class _Onlookers:
    run: Run
    tally: Tally
    progress: Progress
    tracker: Tracker | None

    def before_job(self, case: CaseTally, slot: Slot) -> None:
        self.progress.before_job(case, slot)

    def after_block(self, case: CaseTally) -> None:
        self.progress.after_block(case)
        if self.tracker is not None:
            self.tracker.update(self._source_so_far)

    def _source_so_far(self) -> Source:
        self.run.sweep.redactor.files_under(self.run.directory.log_dir)
        return source_of(self.run.directory, self.tally)


def start(sweep: Sweep, path: Path, command: Sequence[str], format: str = "table") -> int:
    directory = RunDirectory(path.resolve())
    if directory.manifest_file.exists() or directory.multirun_file.exists():
        raise UsageError(
            f"{path} already holds a run. Choose a new directory, or finish that run: "
            + shlex.join(["orchestrator", "resume", str(path)])
        )
    was_empty = not path.exists() or not any(path.iterdir())
    try:
        return execute(Run(sweep, directory, command, say), format=format)
    finally:
        if was_empty and not directory.manifest_file.exists():
            shutil.rmtree(path, ignore_errors=True)


def execute(run: Run, *, format: str = "table", retry_failed: bool = False) -> int:
    tracker = tracker_for(run.sweep.config, run.sweep.origin)
    with signals_raise(), run.machine_to_itself():
        stop = measure(run, tracker, retry_failed)
        if not run.directory.manifest_file.exists():
            assert stop is not None
            say(f"Stopped before the first job: {stop.reason}")
            return stop.status
        return conclude(read_stored(run.directory.path), run.sweep.config, tracker, stop, format)


def measure(run: Run, tracker: Tracker | None = None, retry_failed: bool = False) -> Stop | None:
    """None if the sweep came to its end."""

    @contextmanager
    def onlookers(tally: Tally) -> Iterator[_Onlookers]:
        with Progress(make_console(stderr=True), tally) as progress:
            yield _Onlookers(run, tally, progress, tracker)

    try:
        run.measure(onlookers, retry_failed)
    except Signalled as signalled:
        return interrupted(signalled)
    except StoppedShortError as error:
        return Stop(ExitStatus.STOPPED_SHORT, str(error))
    except OSError as error:
        if error.errno not in _DISK_IS_FULL:
            raise
        return Stop(ExitStatus.STOPPED_SHORT, f"the disk is full ({error.strerror}). Make room.")
    return None
