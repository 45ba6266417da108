"""Choosing an OpenCL device."""

from collections.abc import Sequence

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.messages import Device

NO_DEVICE = (
    "no OpenCL device was found. For the CPU, install PoCL (Debian and Ubuntu: pocl-opencl-icd; "
    "Fedora, Arch and Homebrew: pocl); for a GPU, its vendor's OpenCL driver"
)


def choose_device(devices: Sequence[Device], wanted: str | None) -> Device | None:
    """`wanted` is an index, `gpu`, `cpu`, or part of a device's or platform's name."""
    matches = [device for device in devices if wanted is None or _matches(device, wanted)]
    if wanted is not None and not matches:
        names = [device.name for device in devices]
        hint = suggest(wanted, names) if devices else f"In fact, {NO_DEVICE}."
        raise UsageError(f"device: no OpenCL device matches '{wanted}'. {hint}")
    return min(matches, key=lambda device: device.kind != "gpu", default=None)


def _matches(device: Device, wanted: str) -> bool:
    wanted = wanted.casefold()
    if wanted in ("gpu", "cpu"):
        return device.kind == wanted
    if wanted in map(str, range(10)):
        return device.index == int(wanted)
    return wanted in f"{device.platform} {device.name}".casefold()
