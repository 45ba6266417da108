"""NVIDIA's driver: its GPUs, their memory, and its errors as statuses."""

import json
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.vocabulary import Params, Status
from orchestrator.workloads.interface import UnsupportedError

NO_EXTRA = "it needs the extra for CUDA: pip install 'orchestrator[cuda]', or make install-cuda"
try:
    from cuda.bindings import driver
except ImportError:
    raise UnsupportedError(NO_EXTRA) from None

__all__ = ["NO_EXTRA", "STREAM", "Gpu", "Memory", "call", "driver", "gpu_at"]

STREAM = 0
"""The default one, which also orders the copies."""
_LONGEST_NAME = 256
_OUTSIDE = "The kernel most likely went outside a buffer; compute-sanitizer finds the line"
# After any other error the context may be unusable. A `runtime_error` gets the worker replaced.
_MEANINGS: dict[str, tuple[Status, str]] = {
    "OUT_OF_MEMORY": ("out_of_memory", ""),
    "LAUNCH_OUT_OF_RESOURCES": ("unsupported", "Lower local_size"),
    "NO_BINARY_FOR_GPU": ("unsupported", "It was compiled for another architecture"),
    "UNSUPPORTED_PTX_VERSION": ("unsupported", "The driver is older than NVRTC"),
    "ILLEGAL_ADDRESS": ("runtime_error", _OUTSIDE),
}


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """What it gives besides its status, if anything."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        meaning, cure = _MEANINGS.get(
            status.name.removeprefix("CUDA_ERROR_"), ("runtime_error", "")
        )
        raise ArmError(meaning, f"{function.__name__} gave {status.name}. {cure}".strip(". "))
    return results[0] if results else None


class Gpu:
    def __init__(self, ordinal: int) -> None:
        self._handle = call(driver.cuDeviceGet, ordinal)
        name = call(driver.cuDeviceGetName, _LONGEST_NAME, self._handle)
        self.name: str = name.partition(b"\0")[0].decode().strip()
        self.memory_bytes: int = call(driver.cuDeviceTotalMem, self._handle)
        major, minor = (self.has(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self.architecture = 10 * major + minor

    def has(self, attribute: str) -> int:
        which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(call(driver.cuDeviceGetAttribute, which, self._handle))

    def use(self) -> None:
        call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, self._handle))


class Memory:
    """On the GPU, for as long as this object lives."""

    def __init__(self, size: int) -> None:
        self.address = int(call(driver.cuMemAlloc, max(size, 1)))
        weakref.finalize(self, driver.cuMemFree, self.address)


@cache
def gpu_at(ordinal: int) -> Gpu:
    """Raises UnsupportedError, with the reason, if there is none."""
    try:
        call(driver.cuInit, 0)
        return Gpu(ordinal)
    except ArmError as error:
        raise UnsupportedError(f"CUDA finds no GPU ({error})") from None
    except RuntimeError:  # how the bindings say that a library is missing
        raise UnsupportedError("this machine has no NVIDIA driver") from None


def _described() -> Iterator[Params]:
    gpu_at(0)
    major, minor = divmod(call(driver.cuDriverGetVersion), 1000)
    for gpu in map(gpu_at, range(call(driver.cuDeviceGetCount))):
        architecture, version = f"sm_{gpu.architecture}", f"CUDA {major}.{minor // 10}"
        yield {"device": gpu.name, "architecture": architecture, "driver": version}


if __name__ == "__main__":
    with suppress(UnsupportedError):
        for facts in _described():
            print(f"\n{json.dumps(facts)}", flush=True)
