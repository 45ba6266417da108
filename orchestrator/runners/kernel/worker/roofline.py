"""A device's two ceilings: how fast it reads memory, and how fast it multiplies and adds."""

from importlib.resources import files

import numpy as np
import pyopencl as cl

from orchestrator.runners.kernel.worker.opencl_device import (
    cache_bytes,
    kernels_of,
    queue_of,
    tick_seconds,
    upload,
)
from orchestrator.system.opencl import Device, device_handles

_SAMPLES = 3
_READ_SET_IN_CACHES = 4
_CPU_STREAMS = (1, 4)
_CPU_BYTES_PER_ITEM = 2**19
_GPU_BYTES_PER_ITEM = 256
_CHAINS = 12
_FMA_ROUNDS = 2**13
_ITEMS_PER_UNIT = {"cpu": 64, "gpu": 2048}


def ceilings(device: Device) -> dict[str, float]:
    return {"peak_gb_per_sec": _read_rate(device), "peak_gflops": _fma_rate(device)}


def _kernel(device: Device, name: str, **defines: int) -> cl.Kernel:
    source = files("orchestrator.kernels").joinpath("roofline.cl").read_text()
    return kernels_of(device, source, tuple(f"-D{key}={value}" for key, value in defines.items()))[
        name
    ]


def _seconds(device: Device, kernel: cl.Kernel, items: int, buffer: cl.Buffer) -> float:
    """The best of a few, on the device's clock: a ceiling that is too low flatters every arm."""
    kernel.set_arg(0, buffer)
    group = (1,) if device.kind == "cpu" else None
    queue = queue_of(device)
    events = [cl.enqueue_nd_range_kernel(queue, kernel, (items,), group) for _ in range(_SAMPLES)]
    queue.finish()
    return min(max(1, event.profile.end - event.profile.start) for event in events) * tick_seconds(
        device
    )


def _read_rate(device: Device) -> float:
    """In the best of the patterns that may suit the device."""
    buffer = _cold_buffer(device)
    if device.kind == "cpu":
        share = _CPU_BYTES_PER_ITEM
        kernels = [_kernel(device, "read_streams", BYTES=share, STREAMS=n) for n in _CPU_STREAMS]
    else:
        share = _GPU_BYTES_PER_ITEM
        kernels = [_kernel(device, "read_coalesced", BYTES=share)]
    seconds = min(_seconds(device, kernel, buffer.size // share, buffer) for kernel in kernels)
    return buffer.size / seconds / 1e9


def _cold_buffer(device: Device) -> cl.Buffer:
    """Made anew each time, as the arms' weights are."""
    most = device_handles()[device.index].max_mem_alloc_size
    size = min(_READ_SET_IN_CACHES * cache_bytes(device), most) // 2**20 * 2**20
    buffer = cl.Buffer(queue_of(device).context, cl.mem_flags.READ_WRITE, size)
    # Random, since a GPU may compress a constant.
    block = np.random.default_rng(0).integers(0, 256, 2**20, np.uint8)
    for offset in range(0, size, block.nbytes):
        cl.enqueue_copy(queue_of(device), buffer, block, dst_offset=offset)
    return buffer


def _fma_rate(device: Device) -> float:
    hardware = device_handles()[device.index]
    is_cpu = device.kind == "cpu"
    width = hardware.native_vector_width_float if is_cpu else 1
    items = hardware.max_compute_units * _ITEMS_PER_UNIT["cpu" if is_cpu else "gpu"]
    kernel = _kernel(device, "multiply_add", WIDTH=width, CHAINS=_CHAINS, ROUNDS=_FMA_ROUNDS)
    buffer = upload(device, np.linspace(0.1, 0.9, (items + 3) * width, dtype=np.float32))
    return (
        float(2 * width * _CHAINS * _FMA_ROUNDS * items)
        / _seconds(device, kernel, items, buffer)
        / 1e9
    )
