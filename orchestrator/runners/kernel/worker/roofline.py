"""A device's ceilings: how fast it reads memory, and how fast it multiplies and adds."""

from itertools import product
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from orchestrator.runners.kernel.messages import MeasureCeilings
from orchestrator.runners.kernel.worker.batching import COLD_SET_IN_CACHES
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
_CPU_PATTERNS: list[Pattern] = [*product((4, 8), (0, 256)), (1, 0), (1, 4096), (2, 2048), (4, 512)]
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


class _Launch(NamedTuple):
    kernel: str
    arguments: list[Any]
    items: int
    work: int
    """Of each: bytes, or products of 32-bit lanes."""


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
        """The launches that count alike lie apart, so that one stall does not spoil both."""
        floats = self._products("multiply_floats")
        # Where bytes have no kernel of ours, their dot product is taken to cost as much as an FMA.
        has_kernel = self._kind == "cpu" and paths_of(cpu_flags())[-1]
        arithmetic = [floats, self._products("multiply_bytes")] if has_kernel else [floats]
        rates = self._rates([each for p in self._patterns for each in (*arithmetic, self._read(p))])
        half = len(rates) // 2
        *products, read = map(max, rates[:half], rates[half:])
        return {
            "peak_gb_per_sec": read,
            "peak_gflops": 2 * products[0],
            "peak_int8_gops": 2 * _BYTES_PER_FLOAT * products[-1],
        }

    def _two_best_patterns(self) -> list[Pattern]:
        rates, count = self._rates(_TRIALS * [*map(self._read, _CPU_PATTERNS)]), len(_CPU_PATTERNS)
        typical = {pattern: median(rates[at::count]) for at, pattern in enumerate(_CPU_PATTERNS)}
        return sorted(typical, key=typical.__getitem__)[-2:]

    def _read(self, pattern: Pattern) -> _Launch:
        share = 64 * _LINES[self._kind]
        arguments = [self._memory, *map(np.int32, pattern)]
        return _Launch("read_memory", arguments, self._memory.size // share, share)

    def _products(self, kernel: str) -> _Launch:
        units = device_handles()[self._device.index].max_compute_units
        items = units * _ITEMS_PER_UNIT[self._kind]
        return _Launch(kernel, [self._operands], items, _PRODUCTS[self._kind])

    def _rates(self, launches: list[_Launch]) -> list[float]:
        """In a nanosecond. Back to back, since waking the device costs a launch up to a fifth."""
        group, events = (1,) if self._kind == "cpu" else None, []
        for launch in launches:
            kernel = self._kernels[launch.kernel]
            kernel.set_args(*launch.arguments)
            events.append(cl.enqueue_nd_range_kernel(self._queue, kernel, (launch.items,), group))
        self._queue.finish()
        tick_ns = tick_seconds(self._device) * 1e9
        return [
            launch.items * launch.work / max(1, event.profile.end - event.profile.start) / tick_ns
            for launch, event in zip(launches, events, strict=True)
        ]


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
