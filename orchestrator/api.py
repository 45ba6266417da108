"""Running a sweep and loading its result from Python. docs/python.md is the contract."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.naming import RUN_DIRECTORY_IS

if TYPE_CHECKING:  # every command and worker imports this module
    from pandas import DataFrame

_LINES_IN_AN_ERROR = 10


def run_sweep(*arguments: str | os.PathLike[str]) -> Path:
    """Run a sweep from the words of its command line, and return its run directory.

    Raises UsageError for a bad config, and RuntimeError for any other exit status but 0.
    """
    status, said = _run_command([os.fspath(word) for word in arguments])
    if status == ExitStatus.BAD_USAGE:
        raise UsageError("".join(said).rpartition("error: ")[2].strip())
    if status != ExitStatus.FINISHED:
        last_words = "".join(said[-_LINES_IN_AN_ERROR:]).strip()
        raise RuntimeError(f"the sweep ended with exit status {status}:\n{last_words}")
    for line in reversed(said):
        if line.startswith(RUN_DIRECTORY_IS):
            return Path(line.removeprefix(RUN_DIRECTORY_IS).removesuffix("\n"))
    raise UsageError(
        "these words measured nothing. Give a sweep such as '+sweep=gemv', or 'ab' and its "
        "commands, each as an argument of its own and without dry_run."
    )


def load_result(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> "DataFrame":
    """Whatever `orchestrator report` reads, with a row for each measurement.

    Raises UsageError for a path that holds no results.
    """
    from pandas import DataFrame

    from orchestrator.readers import merge, read_parts
    from orchestrator.reports.spreadsheet import result_records

    caveats: list[str] = []
    parts = read_parts([Path(each) for each in (path, *more)], caveats.append)
    caveats += [f"{part.path} is not finished." for part in parts if not part.is_finished]
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    result = merge(parts).result
    frame = DataFrame(result_records(result))
    frame.attrs["notes"] = [note.text for note in result.notes]
    return frame


def _run_command(arguments: list[str]) -> tuple[int, list[str]]:
    """In a process of its own, since Hydra and a sweep's signal handlers are global."""
    command = [sys.executable, "-P", "-m", "orchestrator", *arguments]
    said = []
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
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
    return process.returncode, said
