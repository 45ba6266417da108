"""Choosing an OpenCL device."""

import os
from collections.abc import Sequence

from orchestrator.errors import UsageError, suggest
from orchestrator.system.opencl import NO_DEVICE, Device, opencl_devices
from orchestrator.system.resources import CPU, visible_gpus


def choose_device(devices: Sequence[Device], wanted: str | None) -> Device | None:
    """`wanted` is an index, `gpu`, `cpu`, or part of a device's or platform's name."""
    matches = [device for device in devices if wanted is None or _matches(device, wanted)]
    if wanted is not None and not matches:
        names = [device.name for device in devices]
        hint = suggest(wanted, names) if devices else f"In fact, {NO_DEVICE}."
        raise UsageError(f"device: no OpenCL device matches '{wanted}'. {hint}")
    return min(matches, key=lambda device: device.kind != "gpu", default=None)


def cpu_device() -> Device | None:
    """Its ceilings bound the arms that run on the CPU, in any language."""
    return next((device for device in opencl_devices() if device.kind == "cpu"), None)


def resource_of(wanted: str | None) -> str:
    """The name under which the device is locked."""
    devices = opencl_devices()
    device = choose_device(devices, wanted)
    if device is None or device.kind == "cpu":
        return CPU
    siblings = [other for other in devices if other.platform == device.platform]
    position, visible = siblings.index(device), visible_gpus(os.environ) or []
    return visible[position] if position < len(visible) else f"gpu-{position}"


def _matches(device: Device, wanted: str) -> bool:
    wanted = wanted.casefold()
    if wanted in ("gpu", "cpu"):
        return device.kind == wanted
    if wanted in map(str, range(10)):
        return device.index == int(wanted)
    return wanted in f"{device.platform} {device.name}".casefold()
