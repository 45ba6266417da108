"""Running a sweep and loading its result from Python. docs/python.md is the contract."""

import json
import os
import subprocess
import sys
import warnings
from collections import deque
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from orchestrator.cli.command import Exit
from orchestrator.cli.waiting import WAIT_VARIABLE
from orchestrator.errors import ExitStatus, UsageError

if TYPE_CHECKING:  # it is slow to import
    from pandas import DataFrame

_CHILD = "from orchestrator.cli.main import main_for_api; main_for_api()"
_LINES_IN_AN_ERROR = 10
_ALWAYS_THERE = ("baseline", "speedup", "speedup_low", "speedup_high", "verdict", "drift_pct")


class SweepError(RuntimeError):
    """A sweep measured nothing, failed its gate or stopped short."""

    def __init__(self, status: int, directory: Path | None, last_words: str) -> None:
        super().__init__(status, directory, last_words)
        self.status = status
        self.directory = directory

    def __str__(self) -> str:
        return f"the sweep ended with exit status {self.status}:\n{self.args[2]}"


def run_sweep(*arguments: str | os.PathLike[str]) -> Path:
    """Run a sweep from the words of its command line, and return its run directory.

    Raises UsageError for a bad config, and SweepError for any other exit status but 0.
    """
    status, directory, error, _ = _run_command([os.fspath(word) for word in arguments])
    if status == ExitStatus.BAD_USAGE:
        raise UsageError(error)
    if status != ExitStatus.FINISHED:
        raise SweepError(status, directory, error)
    if directory is None:
        raise UsageError(
            "these words measured nothing. Give a sweep such as '+sweep=gemv', or 'ab' and its "
            "commands, each as an argument of its own and without dry_run."
        )
    return directory


def load_result(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> "DataFrame":
    """Whatever `orchestrator report` reads, with a row for each measurement.

    Raises UsageError for a path that holds no results.
    """
    from pandas import DataFrame

    from orchestrator.app.report import read_report
    from orchestrator.reports.spreadsheet import result_records

    caveats: list[str] = []
    [source] = read_report([Path(each) for each in (path, *more)], caveats.append)
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    result = source.result
    frame = DataFrame(result_records(result))
    frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *_ALWAYS_THERE])))
    frame.attrs["notes"] = [note.text for note in result.notes]
    return frame


def _run_command(arguments: list[str]) -> Exit:
    """In a process of its own, since Hydra and a sweep's signal handlers are global."""
    with NamedTemporaryFile(prefix="orchestrator-exit-") as file:
        status, last_lines = _relay([sys.executable, "-P", "-c", _CHILD, file.name, *arguments])
        ended = Exit(*json.loads(file.read() or "[]"))  # empty after a crash
    return Exit(status, ended.directory and Path(ended.directory), ended.error or last_lines)


def _relay(command: list[str]) -> tuple[int, str]:
    """Through `sys.stderr`, which in a notebook is no file that a child could inherit."""
    said: deque[str] = deque(maxlen=_LINES_IN_AN_ERROR)
    with subprocess.Popen(
        command,
        env={WAIT_VARIABLE: "1"} | dict(os.environ),  # the caller goes on to read the results
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        process_group=0,  # or Ctrl-C would signal it twice, the second time during its cleanup
    ) as process:
        assert process.stderr is not None
        try:
            for line in process.stderr:
                said.append(line)
                sys.stderr.write(line)
        except BaseException:
            process.terminate()
            sys.stderr.write(process.communicate()[1])  # it says how to resume
            raise
    return process.returncode, "".join(said).strip()
