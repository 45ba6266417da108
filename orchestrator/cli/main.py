"""The entry point: picks the command, and turns what goes wrong into an exit status."""

import atexit
import gc
import io
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from orchestrator.cli import git_bisect
from orchestrator.cli.command import Exit
from orchestrator.cli.streams import forgiving_streams
from orchestrator.errors import ExitStatus, UsageError, suggest

# Each is a module of this package with a `main`, imported only when it is asked for.
COMMANDS = (
    "ab",
    "abba",
    "bisect",
    "cache",
    "compare",
    "doctor",
    "export",
    "history",
    "init",
    "report",
    "resume",
    "schema",
    "sync",
    "tune",
    "ui",
)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    return int(_run(sys.argv[1:] if argv is None else argv).status)


def main_for_api() -> None:
    """Also writes its Exit, as JSON, to the file that the first argument names."""
    ended = _run(sys.argv[2:])
    with suppress(OSError):  # a full disk; the status still gets through
        Path(sys.argv[1]).write_text(json.dumps(ended, default=str))
    sys.exit(ended.status)


def _run(argv: Sequence[str]) -> Exit:
    # Starting up makes many objects and little garbage; collecting at the usual pace slows it.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the exit would take a tenth of a second
    arguments = list(argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # reports hold ± and ×, and HTML declares UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    with forgiving_streams() as stdout:
        try:
            run = partial(_dispatch, arguments)
            ended = git_bisect.without_blame(run) if git_bisect.is_asked_for(arguments) else run()
        except (UsageError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return Exit(ExitStatus.BAD_USAGE, error=str(error))
        except KeyboardInterrupt:
            return Exit(ExitStatus.INTERRUPTED)
        stdout.flush()
        return _after_lost_output(ended, stdout.error) if stdout.error else ended


def _after_lost_output(ended: Exit, error: OSError) -> Exit:
    if isinstance(error, BrokenPipeError):  # as in `orchestrator report | head`
        status = ExitStatus.FINISHED if ended.directory else ExitStatus.PIPE_CLOSED
    else:
        print(f"error: the output was not written: {error}", file=sys.stderr)
        status = ExitStatus.BAD_USAGE
    return ended if ended.status or ended.is_gated else ended._replace(status=status)


def _dispatch(arguments: list[str]) -> Exit:
    for word in (word for word in arguments if word.encode(errors="replace").decode() != word):
        raise UsageError(f"the argument {word!a} is not UTF-8 text.")
    first = arguments[0]
    if first in COMMANDS:
        module, arguments = first, arguments[1:]
    elif first.isalnum():
        raise UsageError(f"unknown command '{first}'. {suggest(first, COMMANDS)}")
    else:
        module = "hydra_app"
    ended: Exit = import_module(f"orchestrator.cli.{module}").main(arguments)
    return ended
