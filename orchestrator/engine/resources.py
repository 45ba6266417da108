"""What an arm times: the CPU, certain GPUs, or for all we know anything."""

import os
from collections.abc import Mapping

from orchestrator.runners.kernel.devices import choose_device
from orchestrator.spec.arms import Arm
from orchestrator.spec.backends.command import CommandBackend
from orchestrator.spec.backends.kernel import OpenCLBackend
from orchestrator.spec.backends.llama import LlamaBackend
from orchestrator.system.software import opencl_devices

CPU = "cpu"
ALL_GPUS = "gpus"
_VISIBILITY_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GGML_VK_VISIBLE_DEVICES",
)


def resources_of(arm: Arm) -> frozenset[str]:
    settings = arm.settings
    if isinstance(settings, OpenCLBackend):
        return frozenset([_opencl_resource(settings.device)])
    if isinstance(settings, LlamaBackend) and settings.n_gpu_layers == 0:
        return frozenset([CPU])
    own = settings.env if isinstance(settings, LlamaBackend | CommandBackend) else {}
    visible = _visible_gpus(dict(os.environ) | own)
    if visible is None:
        return frozenset([CPU, ALL_GPUS])
    # Being shown one GPU does not prove that a Python function leaves the CPU alone.
    is_program = isinstance(settings, LlamaBackend | CommandBackend)
    return frozenset(visible if visible and is_program else [CPU, *visible])


def _opencl_resource(wanted: str | None) -> str:
    devices = opencl_devices()
    device = choose_device(devices, wanted)
    if device is None or device.kind == "cpu":
        return CPU
    siblings = [other for other in devices if other.platform == device.platform]
    position, visible = siblings.index(device), _visible_gpus(os.environ) or []
    return visible[position] if position < len(visible) else f"gpu-{position}"


def _visible_gpus(environment: Mapping[str, str]) -> list[str] | None:
    listed = next(
        (environment[name] for name in _VISIBILITY_VARIABLES if name in environment), None
    )
    if listed is None:
        return None
    names = [name.strip() for name in listed.split(",") if name.strip() not in ("", "-1")]
    # Slurm numbers each job's GPUs from 0; this variable has the node's own numbers.
    on_node = environment.get("SLURM_JOB_GPUS", "").split(",")
    if len(on_node) == len(names) and on_node != [""]:
        names = on_node
    return [f"gpu-{name.replace('/', '-')}" for name in names]
