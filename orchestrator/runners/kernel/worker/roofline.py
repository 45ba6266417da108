"""A device's ceilings: how fast it reads memory, and how fast it multiplies and adds."""

from itertools import product
from statistics import median
from typing import Any

import numpy as np
import pyopencl as cl

from orchestrator.runners.kernel.messages import MeasureCeilings
from orchestrator.runners.kernel.worker.job import COLD_SET_IN_CACHES
from orchestrator.runners.kernel.worker.opencl_device import (
    cache_bytes,
    kernels_of,
    queue_of,
    tick_seconds,
    upload,
)
from orchestrator.system.instructions import cpu_flags, paths_of
from orchestrator.system.opencl import Device, device_handles

Pattern = tuple[int, ...]

# Streams, and bytes to prefetch ahead. CPUs differ by a third in which they like.
_CPU_PATTERNS: list[Pattern] = [*product((1, 4, 8), (0, 512)), (1, 4096), (2, 2048)]
_TRIALS = 3
# For a work-item. The CPU's streams are no power of two apart, or they would share cache sets.
_LINES = {"cpu": 2**13 + 64, "gpu": 4}
_PRODUCTS = {"cpu": 3 * 2**18, "gpu": 3 * 2**15}
_ITEMS_PER_UNIT = {"cpu": 64, "gpu": 2048}
_BYTES_PER_FLOAT = 4

_gauges: dict[Device, "_Gauge"] = {}


def ceilings(request: MeasureCeilings) -> dict[str, float]:
    device = request.device
    if request.afresh or device not in _gauges:
        _gauges.pop(device, None)  # first, to free its buffer
        _gauges[device] = _Gauge(device, request.source)
    return _gauges[device].read()


class _Gauge:
    """Each reading is the better of two, on the device's clock: a low one flatters every arm."""

    def __init__(self, device: Device, source: str) -> None:
        self._device, self._queue = device, queue_of(device)
        self._kind = kind = "cpu" if device.kind == "cpu" else "gpu"
        defines = {"ON_CPU": int(kind == "cpu"), "LINES": _LINES[kind], "PRODUCTS": _PRODUCTS[kind]}
        self._kernels = kernels_of(device, source, tuple(f"-D{k}={v}" for k, v in defines.items()))
        self._operands = upload(device, np.linspace(0.1, 0.9, 256, dtype=np.float32))
        self._memory = _cold_buffer(device)
        self._patterns: list[Pattern] = self._two_best_patterns() if kind == "cpu" else [(), ()]

    def read(self) -> dict[str, float]:
        floats = self._products("multiply_floats")
        # Where bytes have no kernel of ours, a dot product is taken to cost as much as an FMA.
        has_kernel = self._kind == "cpu" and paths_of(cpu_flags())[-1]
        words = self._products("multiply_bytes") if has_kernel else floats
        return {
            "peak_gb_per_sec": max(self._read_rates(self._patterns)),
            "peak_gflops": 2 * floats,
            "peak_int8_gops": 2 * _BYTES_PER_FLOAT * words,
        }

    def _two_best_patterns(self) -> list[Pattern]:
        trials = [self._read_rates(_CPU_PATTERNS) for _ in range(_TRIALS)]
        typical = map(median, zip(*trials, strict=True))
        return [pattern for _, pattern in sorted(zip(typical, _CPU_PATTERNS, strict=True))[-2:]]

    def _read_rates(self, patterns: list[Pattern]) -> list[float]:
        share = 64 * _LINES[self._kind]
        items = self._memory.size // share
        calls = [(self._memory, *map(np.int32, pattern)) for pattern in patterns]
        return [items * share / ns for ns in self._nanoseconds("read_memory", items, calls)]

    def _products(self, kernel: str) -> float:
        """Of 32-bit lanes, in a nanosecond."""
        units: int = device_handles()[self._device.index].max_compute_units
        items = units * _ITEMS_PER_UNIT[self._kind]
        shortest = min(self._nanoseconds(kernel, items, 2 * [(self._operands,)]))
        return items * _PRODUCTS[self._kind] / shortest

    def _nanoseconds(self, name: str, items: int, calls: list[Any]) -> list[float]:
        """Back to back, so that only the first has to wake the device."""
        kernel, group = self._kernels[name], (1,) if self._kind == "cpu" else None
        events = []
        for arguments in calls:
            kernel.set_args(*arguments)
            events.append(cl.enqueue_nd_range_kernel(self._queue, kernel, (items,), group))
        self._queue.finish()
        tick_ns = tick_seconds(self._device) * 1e9
        return [max(1, event.profile.end - event.profile.start) * tick_ns for event in events]


def _cold_buffer(device: Device) -> cl.Buffer:
    """As large as the least that an arm rotates through, so that caches help it no less."""
    most = device_handles()[device.index].max_mem_alloc_size
    size = max(1, min(COLD_SET_IN_CACHES * cache_bytes(device), most) // 2**20) * 2**20
    buffer = cl.Buffer(queue_of(device).context, cl.mem_flags.READ_WRITE, size)
    # Random, since a GPU may compress a constant.
    block = np.random.default_rng(0).integers(0, 256, 2**20, np.uint8)
    for offset in range(0, size, block.nbytes):
        cl.enqueue_copy(queue_of(device), buffer, block, dst_offset=offset)
    return buffer
