"""Measuring a validated sweep, from its new directory to its ending."""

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
from orchestrator.app.conclude import conclude, tracker_for
from orchestrator.app.ending import Ending, Stop, interrupted
from orchestrator.app.later import note_as_unlogged
from orchestrator.app.listener import Listener
from orchestrator.engine.loop import Observer
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, StoppedShortError, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.schedule.order import Slot
from orchestrator.spec.sweep import Sweep
from orchestrator.tracking.tracker import Tracker

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class _Onlookers:
    run: Run
    tally: Tally
    progress: Observer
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


def refuse_if_taken(path: Path) -> None:
    own = RunDirectory(path)
    if any(map(Path.exists, (own.manifest_file, own.multirun_file, own.bisection_file))):
        raise UsageError(
            f"{path} already holds a run. Choose a new directory, or finish that run: "
            + shlex.join(["orchestrator", "resume", str(path)])
        )


def start(
    sweep: Sweep,
    path: Path,
    command: Sequence[str],
    listener: Listener,
    *,
    in_backlog: bool = False,
) -> Ending:
    refuse_if_taken(path)
    for key in sweep.keys_with_secrets:
        listener.say(
            f"A value of '{key}' looks like a secret, and is stored as it is, since it names a "
            "case or an arm. Put it in a backend's `env` or command, with a backend for each value."
        )
    directory = RunDirectory(path.resolve())
    was_empty = not path.exists() or not any(path.iterdir())
    if in_backlog:
        note_as_unlogged(path, sweep.config, sweep.origin)
    try:
        return execute(Run(sweep, directory, command, listener.say), listener)
    finally:
        if was_empty and not directory.manifest_file.exists():
            shutil.rmtree(path, ignore_errors=True)


def execute(run: Run, listener: Listener, retry_failed: bool = False) -> Ending:
    tracker = tracker_for(run.sweep.config, run.sweep.origin, listener.say)
    with signals_raise(), run.machine_to_itself():
        stop = measure(run, listener, tracker if listener.waits else None, retry_failed)
        if not run.directory.manifest_file.exists():
            assert stop is not None
            return Ending(None, stop.status, stop)
        if tracker is not None and stop is None and listener.waits:
            tracker.get_ready()
        return conclude(read_stored(run.directory.path), run.sweep.config, tracker, stop, listener)


def measure(
    run: Run, listener: Listener, tracker: Tracker | None = None, retry_failed: bool = False
) -> Stop | None:
    """None if the sweep came to its end."""

    @contextmanager
    def onlookers(tally: Tally) -> Iterator[_Onlookers]:
        with listener.progress(tally) as progress:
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
