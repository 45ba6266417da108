"""What the orchestrator asks of the kernel worker."""

from dataclasses import dataclass

from orchestrator.schedule.sampling import Sampling
from orchestrator.system.opencl import Device
from orchestrator.vocabulary import Params, Scalar
from orchestrator.workloads.functions import Function


@dataclass(frozen=True)
class LoadCase:
    """Make the inputs and the reference for the jobs that follow. Answered with an Outcome."""

    problem: Function | None
    """None for functions that are timed without a workload."""
    params: Params
    seed: int
    threads: int


@dataclass(frozen=True)
class OpenCLArm:
    source: str
    file_name: str
    kernel: str | None
    layout: Function | None
    tuning: tuple[tuple[str, Scalar], ...]
    """The backend's defines."""
    global_size: tuple[str, ...]
    local_size: tuple[str, ...]
    options: tuple[str, ...]
    device: Device


@dataclass(frozen=True)
class PythonArm:
    functions: tuple[Function, ...]
    layout: Function | None
    tuning: tuple[tuple[str, Scalar], ...]
    """The backend's arguments."""
    setup: Function | None
    synchronize: Function | None


@dataclass(frozen=True)
class RunJob:
    """Answered with an Outcome."""

    name: str
    arm: OpenCLArm | PythonArm
    sampling: Sampling
    tolerance: float | None
    cold: bool
    launches: int | None
    """Per sample. None to derive it from the FLOPs."""
    sweep_uses_gpu: bool
    roofline_device: Device | None


Request = LoadCase | RunJob
