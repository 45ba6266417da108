"""One job of a multirun. It writes its own directory and nothing else, wherever it runs."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from orchestrator.analysis.stored import read_stored
from orchestrator.app.listener import Listener
from orchestrator.app.sweep import measure
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor


@contextmanager
def errors_noted(directory: RunDirectory, say: Callable[[str], None]) -> Iterator[None]:
    """The other jobs go on, and the merged report names this one."""
    try:
        yield
    except Exception as error:
        is_expected = isinstance(error, UsageError | OSError)
        _note_error(directory, f"{error}\n{'' if is_expected else traceback.format_exc()}", say)


def run_member(run: Run, listener: Listener, retry_failed: bool = False) -> None:
    """A directory that already holds a run, as after a requeue, is resumed."""
    directory = run.directory
    if directory.is_being_written():
        return
    with signals_raise(), run.machine_to_itself():
        directory.error_file.unlink(missing_ok=True)
        stop = measure(run, listener, retry_failed=retry_failed)
        if stop is None:
            result = read_stored(directory.path).result
            directory.write("result.json", result.model_dump_json(indent=2) + "\n")
        elif stop.status == ExitStatus.STOPPED_SHORT:
            _note_error(directory, stop.reason, listener.say)
        else:
            raise Signalled(stop.status)


def _note_error(directory: RunDirectory, text: str, say: Callable[[str], None]) -> None:
    text = Redactor(text).output(text.strip())
    say(f"error in {directory.path}: {text}")
    with suppress(OSError):
        directory.write(directory.error_file.name, text + "\n")
