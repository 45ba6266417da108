"""The launches in a sample, and the copies of the weights that keep them out of cache."""

import math
from dataclasses import dataclass
from typing import Self

from orchestrator.runners.kernel.messages import Method
from orchestrator.runners.kernel.worker.case import Ready
from orchestrator.runners.kernel.worker.inputs import Footprint

COLD_SET_IN_CACHES = 3
_MOST_COPIES = 256
_MOST_COPIED_BYTES = 2**30
_MOST_LAUNCHES = 64
# About half a millisecond of a good kernel, beside which waiting for the device is small.
_FLOPS_PER_SAMPLE = {"cpu": 2**25, "gpu": 2**30}
_BYTES_PER_SAMPLE = {"cpu": 2**23, "gpu": 2**28}


@dataclass(frozen=True)
class Batching:
    launches: int
    """In a sample."""
    copies: int
    """Of the weights, which the launches take in turn."""
    evict_bytes: int
    """To flush before a sample."""

    @classmethod
    def of(cls, ready: Ready, method: Method, changes_inputs: bool) -> Self:
        guess = launches_per_sample(ready.flops, ready.input_bytes, method.uses_gpu)
        launches, footprint = method.launches or guess, ready.arm.footprint
        copies, evict_bytes = 1, 0
        if method.cold and footprint.cold_read:
            copies, evict_bytes = cold_set(footprint, ready.arm.cache_bytes, launches)
        return cls(launches, max(copies, launches) if changes_inputs else copies, evict_bytes)


def launches_per_sample(flops: int, input_bytes: int, uses_gpu: bool) -> int:
    """From the problem alone: arms that batched differently would pay different overheads."""
    kind = "gpu" if uses_gpu else "cpu"
    share = max(flops / _FLOPS_PER_SAMPLE[kind], input_bytes / _BYTES_PER_SAMPLE[kind])
    return min(math.ceil(1 / share), _MOST_LAUNCHES) if share else 1


def cold_set(footprint: Footprint, cache_bytes: int, launches: int) -> tuple[int, int]:
    """How many copies of the weights to rotate, and how many bytes to flush before a sample."""
    cold_bytes = COLD_SET_IN_CACHES * cache_bytes
    copies = math.ceil(cold_bytes / footprint.cold_read)
    most = min(_MOST_COPIES, max(1, _MOST_COPIED_BYTES // footprint.cold_stored))
    return (copies, 0) if copies <= most else (min(launches, most), cold_bytes)
