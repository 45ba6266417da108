"""What the orchestrator asks of the kernel worker."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.schedule.sampling import Sampling
from orchestrator.vocabulary import Params


@dataclass(frozen=True)
class Device:
    name: str
    platform: str
    kind: Literal["gpu", "cpu", "other"]
    driver: str
    index: int
    """Among all platforms' devices."""


@dataclass(frozen=True)
class ListDevices:
    """Answered with a list of Device."""


@dataclass(frozen=True)
class LoadCase:
    """Make the inputs and the reference for the jobs that follow. Answered with an Outcome."""

    workload: str
    params: Params
    seed: int


@dataclass(frozen=True)
class OpenCLArm:
    source: str
    kernel: str
    layout: str
    options: tuple[str, ...]
    device: Device


@dataclass(frozen=True)
class PythonArm:
    implementation: str
    threads: int


@dataclass(frozen=True)
class RunJob:
    """Answered with an Outcome."""

    arm: OpenCLArm | PythonArm
    sampling: Sampling
    tolerance: float | None
    cold: bool
    launches: int | None
    """Per sample. None to derive it from the FLOPs."""
    sweep_uses_gpu: bool


Request = ListDevices | LoadCase | RunJob
