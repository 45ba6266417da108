"""A worker's main loop."""

import faulthandler
import sys
import time
import traceback
from contextlib import suppress
from itertools import dropwhile
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from sysconfig import get_path

from orchestrator.runners.kernel import messages
from orchestrator.runners.kernel.worker.audit import audit
from orchestrator.runners.kernel.worker.case import HeldCase
from orchestrator.runners.kernel.worker.choice import choose
from orchestrator.runners.kernel.worker.job import Resident
from orchestrator.runners.kernel.worker.memory import return_free_memory
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.runners.kernel.worker.problem import make_into
from orchestrator.runners.kernel.worker.threads import Cores
from orchestrator.runners.outcome import Outcome
from orchestrator.vocabulary import Status
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import UnsupportedError

_NOT_THE_USERS = (
    "<",
    *(
        f"{folder}/"
        for folder in (Path(__file__).parents[3], *map(get_path, ("stdlib", "platlib")))
    ),
)


class _Server:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._case = HeldCase()
        self._residents: dict[str, Resident] = {}
        self._cores = Cores()
        self._returned_at = 0.0

    def serve(self) -> None:
        while True:
            request = self._connection.recv()
            try:
                answer = self._answer(request)
            except Exception as error:  # an arm can raise anything
                answer = _outcome_of(error)
                print(answer.cause, answer.excerpt or "", sep="\n", file=sys.stderr)
            if self._is_time_to_return_memory(request):
                return_free_memory()
                self._returned_at = time.monotonic()
            self._connection.send(answer)

    def _is_time_to_return_memory(self, request: messages.Request) -> bool:
        if isinstance(request, messages.Unload):
            return time.monotonic() - self._returned_at >= request.pages_kept_s
        return isinstance(request, messages.Make | messages.Forget)

    def _answer(self, request: messages.Request) -> object:
        match request:
            case messages.Visit(name):
                return self._residents[name].visit(self._cores)
            case messages.Load():
                self._case.packing_s = 0.0
                self._residents[request.name] = Resident(self._case, request)
                self._cores.expect_new_arm(has_own_process=request.recipe.company is None)
                return self._case.packing_s
            case messages.Unload(names):
                self._residents = {n: r for n, r in self._residents.items() if n not in names}
            case messages.Audit():
                return audit(self._case, request)
            case messages.Choose():
                return choose(self._case, request, self._cores)
            case messages.Make(draw):
                return make_into(draw, recv_handle(self._connection))
            case messages.Receive(draw, is_shared, kept):
                self._case.hold(draw, recv_handle(self._connection) if is_shared else None, kept)
            case messages.Forget():
                self._case, self._residents = HeldCase(), {}
            case messages.MeasureCeilings():
                from orchestrator.runners.kernel.worker.roofline import ceilings

                return ceilings(request)
        return None


def _outcome_of(error: Exception) -> Outcome:
    if isinstance(error, ArmError):
        return Outcome(error.status, str(error), error.excerpt, error.is_permanent)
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


if __name__ == "__main__":
    faulthandler.enable()
    with suppress(OSError):  # when memory runs out, Linux is to kill a worker and nothing else
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        _Server(Connection(int(sys.argv[1]))).serve()
