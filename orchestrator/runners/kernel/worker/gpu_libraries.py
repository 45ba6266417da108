"""The GPUs that PyTorch and CuPy use in this process. Their calls do not wait for them."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple


class Gpu(NamedTuple):
    name: str
    wait: Callable[[], None]
    """For all of its streams."""


def gpus_in_use() -> list[Gpu]:
    """It imports nothing, and starts no GPU: an arm that computes on the CPU is left alone."""
    finders = {"torch": _of_torch, "cupy": _of_cupy}
    modules = ((sys.modules.get(name), find) for name, find in finders.items())
    return [gpu for module, find in modules if module is not None for gpu in find(module)]


def _of_torch(torch: Any) -> Iterator[Gpu]:
    for kind in filter(None, (torch.cuda, getattr(torch, "xpu", None))):  # `cuda` is ROCm too
        if kind.is_initialized():
            holding = [index for index in range(kind.device_count()) if kind.memory_reserved(index)]
            for index in holding or [kind.current_device()]:
                yield Gpu(kind.get_device_name(index), partial(kind.synchronize, index))
    if torch.backends.mps.is_available() and torch.mps.current_allocated_memory():
        yield Gpu("mps", torch.mps.synchronize)


def _of_cupy(cupy: Any) -> Iterator[Gpu]:
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError:  # no GPU, or no driver
        return
    pool = cupy.get_default_memory_pool()
    if pool.total_bytes() or cupy.cuda.get_allocator() != pool.malloc:
        device = cupy.cuda.Device()
        name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"]
        yield Gpu(name.decode(), device.synchronize)
