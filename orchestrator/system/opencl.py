"""The machine's OpenCL devices."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, Literal

from orchestrator.system.sources import output_of

_LONGEST_LISTING_S = 120
NO_DEVICE = (
    "no OpenCL device was found. For the CPU, install PoCL (Debian and Ubuntu: pocl-opencl-icd; "
    "Fedora, Arch and Homebrew: pocl); for a GPU, its vendor's OpenCL driver"
)


@dataclass(frozen=True)
class Device:
    name: str
    platform: str
    kind: Literal["gpu", "cpu", "other"]
    driver: str
    index: int
    """Among all platforms' devices."""


@cache
def opencl_devices() -> list[Device]:
    """From a process of its own, since a broken driver can crash or hang whoever asks."""
    said = output_of(sys.executable, "-P", "-m", __name__, timeout_s=_LONGEST_LISTING_S) or ""
    listed = (line for line in said.splitlines() if line.startswith('{"name"'))  # drivers talk too
    return [Device(**json.loads(line)) for line in listed]


@cache
def device_handles() -> list[Any]:
    """pyopencl's own objects, by `Device.index`. Only for a process that may crash."""
    import pyopencl as cl

    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.LogicError:  # how the loader says that it has no platform
        return []


def _print_devices() -> None:
    from pyopencl import device_type

    for index, each in enumerate(device_handles()):
        is_cpu, is_gpu = (each.type & kind for kind in (device_type.CPU, device_type.GPU))
        kind: Literal["gpu", "cpu", "other"] = "cpu" if is_cpu else "gpu" if is_gpu else "other"
        device = Device(each.name.strip(), each.platform.name, kind, each.driver_version, index)
        print(f"\n{json.dumps(asdict(device))}", flush=True)


if __name__ == "__main__":
    _print_devices()


def names_of_the_cpu(state: Mapping[str, Any]) -> set[str]:
    """What a machine's recorded drivers call its processor."""
    return {
        device["name"] for device in state.get("opencl", {}).values() if device["kind"] == "cpu"
    }
