"""Arms that are Python calls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orchestrator.runners.kernel.caches import cpu_cache_bytes
from orchestrator.workloads.interface import Array, HostKernel


@dataclass
class LoadedHostArm:
    calls: list[Callable[[], object]]
    output: Array
    scratch: Array | None = None

    def launch(self, copy: int) -> None:
        self.calls[copy]()

    def finish(self) -> None:
        """A call returns when it is done."""

    def device_seconds(self) -> None:
        return None

    def read_output(self) -> Array:
        return self.output

    def evict(self, size: int) -> None:
        if self.scratch is None:
            self.scratch = np.ones((max(1, size // 4096), 1024), np.float32)
        self.scratch @ self.scratch[0]  # through BLAS, so that every core's caches are swept


class HostArm:
    def __init__(self, kernel: HostKernel) -> None:
        self._kernel = kernel
        self.weight_bytes = kernel.weight_bytes
        self.activation_bytes = kernel.activation_bytes
        self.cache_bytes = cpu_cache_bytes()

    def load(self, copies: int, output: Array) -> LoadedHostArm:
        return LoadedHostArm([self._kernel.load(output) for _ in range(copies)], output)
