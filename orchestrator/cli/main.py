"""The entry point: picks the command, and turns what goes wrong into an exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from orchestrator.errors import ExitStatus, UsageError, suggest

# Each is a module of this package with a `main`, imported only when it is asked for.
COMMANDS = ("ab", "abba", "compare", "doctor", "export", "report", "resume", "sync", "ui")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    # Starting up makes many objects and little garbage; collecting at the usual pace slows it.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # reports hold ± and ×, and HTML declares UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return ExitStatus.BAD_USAGE
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:  # as in `orchestrator report | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return ExitStatus.BAD_USAGE
    return status


def _dispatch(arguments: list[str]) -> int:
    for word in (word for word in arguments if word.encode(errors="replace").decode() != word):
        raise UsageError(f"the argument {word!a} is not UTF-8 text.")
    first = arguments[0]
    if first in COMMANDS:
        module, arguments = first, arguments[1:]
    elif first.isalnum():
        raise UsageError(f"unknown command '{first}'. {suggest(first, COMMANDS)}")
    else:
        module = "hydra_app"
    return int(import_module(f"orchestrator.cli.{module}").main(arguments))
