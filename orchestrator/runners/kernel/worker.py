"""The kernel worker's main loop. It needs only NumPy and pyopencl."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from itertools import dropwhile
from multiprocessing.connection import Connection
from pathlib import Path
from sysconfig import get_path

from orchestrator.runners.kernel.case import LoadedCase
from orchestrator.runners.kernel.messages import LoadCase
from orchestrator.runners.kernel.prepared import ArmError
from orchestrator.runners.outcome import Outcome
from orchestrator.vocabulary import Status
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import UnsupportedError

_NOT_THE_USERS = (
    "<",
    *(
        f"{folder}/"
        for folder in (Path(__file__).parents[2], *map(get_path, ("stdlib", "platlib")))
    ),
)


def serve(connection: Connection) -> None:
    case = None
    while True:
        request = connection.recv()
        try:
            if isinstance(request, LoadCase):
                case = None  # frees the last case's memory first
                case = LoadedCase(request)
                outcome = Outcome()
            else:
                assert case is not None
                outcome = case.run(request)
        except Exception as error:  # an arm can raise anything
            outcome = _outcome_of(error)
            print(outcome.cause, outcome.excerpt or "", sep="\n", file=sys.stderr)
        connection.send(outcome)


def _outcome_of(error: Exception) -> Outcome:
    if isinstance(error, ArmError):
        return Outcome(error.status, str(error), error.excerpt, permanent=True)
    if isinstance(error, WorkloadError):
        return Outcome("load_error", str(error), permanent=True)
    if isinstance(error, UnsupportedError):
        return Outcome("unsupported", str(error), permanent=True)
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    trace = traceback.TracebackException.from_exception(error)
    theirs = list(dropwhile(lambda frame: frame.filename.startswith(_NOT_THE_USERS), trace.stack))
    if theirs:
        trace.stack = traceback.StackSummary.from_list(theirs)
        cause = f"{Path(theirs[0].filename).name}, line {theirs[0].lineno}: {cause}"
    # pyopencl's MemoryError does not derive from Python's.
    is_memory = "MemoryError" in type(error).__name__
    status: Status = "out_of_memory" if is_memory else "runtime_error"
    return Outcome(status, cause, "".join(trace.format()))


def _end_with_orchestrator() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    faulthandler.enable()
    threading.Thread(target=_end_with_orchestrator, daemon=True).start()
    serve(Connection(int(sys.argv[1])))
