"""The kernel worker's main loop. It needs only NumPy and pyopencl."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection

import numpy as np

from orchestrator.runners.kernel.host import HostArm
from orchestrator.runners.kernel.job import run_job
from orchestrator.runners.kernel.messages import (
    ListDevices,
    LoadCase,
    OpenCLArm,
    PythonArm,
    RunJob,
)
from orchestrator.runners.kernel.prepared import ArmError, PreparedArm
from orchestrator.runners.outcome import Outcome
from orchestrator.workloads import load_workload
from orchestrator.workloads.interface import Launch, UnsupportedError


class LoadedCase:
    """One case's inputs, and each arm's one-time packing of them."""

    def __init__(self, request: LoadCase) -> None:
        self._workload = load_workload(request.workload)
        case = self._workload.case_type(**request.params)
        self._problem = self._workload.make_problem(case, np.random.default_rng(request.seed))
        self._layouts: dict[str, Launch] = {}
        self._arms: dict[OpenCLArm | PythonArm, PreparedArm] = {}

    def run(self, request: RunJob) -> Outcome:
        if request.arm not in self._arms:
            self._arms[request.arm] = self._prepare(request.arm)
        return run_job(self._problem, self._arms[request.arm], request)

    def _prepare(self, arm: OpenCLArm | PythonArm) -> PreparedArm:
        inputs = self._problem.inputs
        if isinstance(arm, PythonArm):
            return HostArm(self._workload.implementations[arm.implementation](inputs, arm.threads))

        from orchestrator.runners.kernel.opencl import DeviceArm

        if arm.layout not in self._layouts:
            self._layouts[arm.layout] = self._workload.layouts[arm.layout](inputs)
        return DeviceArm(arm, self._layouts[arm.layout])


def serve(connection: Connection) -> None:
    case = None
    while True:
        request = connection.recv()
        if isinstance(request, ListDevices):
            from orchestrator.runners.kernel.opencl import list_devices

            connection.send(list_devices())
            continue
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
    if isinstance(error, UnsupportedError):
        return Outcome("unsupported", str(error), permanent=True)
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    # pyopencl's MemoryError does not derive from Python's.
    if "MemoryError" in type(error).__name__:
        return Outcome("out_of_memory", cause, traceback.format_exc())
    return Outcome("runtime_error", cause, traceback.format_exc())


def _end_with_orchestrator() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    faulthandler.enable()
    threading.Thread(target=_end_with_orchestrator, daemon=True).start()
    serve(Connection(int(sys.argv[1])))
