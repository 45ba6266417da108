"""Running a sweep and loading its result from Python. docs/python.md is the contract."""

import os
import re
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
    status, said = _run_command([os.fspath(word) for word in arguments])
    if status == ExitStatus.BAD_USAGE:
        raise UsageError(re.split("^error: ", "".join(said), maxsplit=1, flags=re.M)[-1].strip())
    named = re.findall(f"^{RUN_DIRECTORY_IS}(.+)", "".join(said), re.MULTILINE)
    directory = Path(named[-1]) if named else None
    if status != ExitStatus.FINISHED:
        raise SweepError(status, directory, "".join(said[-_LINES_IN_AN_ERROR:]).strip())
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

    from orchestrator.readers import merge, read_parts
    from orchestrator.reports.spreadsheet import result_records

    caveats: list[str] = []
    parts = read_parts([Path(each) for each in (path, *more)], caveats.append)
    caveats += [f"{part.path} is not finished." for part in parts if not part.is_finished]
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    result = merge(parts).result
    frame = DataFrame(result_records(result))
    frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *_ALWAYS_THERE])))
    frame.attrs["notes"] = [note.text for note in result.notes]
    return frame


def _run_command(arguments: list[str]) -> tuple[int, list[str]]:
    """In a process of its own, since Hydra and a sweep's signal handlers are global."""
    command = [sys.executable, "-P", "-m", "orchestrator", *arguments]
    said = []
    with subprocess.Popen(
        command,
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
    return process.returncode, said
