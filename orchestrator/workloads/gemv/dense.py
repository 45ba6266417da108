"""The baseline: float32 BLAS on the dequantised matrix."""

from collections.abc import Callable

import numpy as np

from orchestrator.workloads.gemv.problem import GemvInputs, dequantised_slabs
from orchestrator.workloads.interface import Array, HostKernel


def prepare(inputs: GemvInputs, threads: int) -> HostKernel:
    """BLAS takes its thread count from the worker's environment."""
    dense = np.empty((inputs.case.n, inputs.case.k), np.float32)
    for rows, slab in dequantised_slabs(inputs, np.float32):
        dense[rows] = slab

    def load(output: Array) -> Callable[[], object]:
        transposed = dense.copy().T
        return lambda: np.matmul(inputs.x.astype(np.float32, copy=False), transposed, out=output)

    return HostKernel(load, dense.nbytes, inputs.x.nbytes, version=f"numpy {np.__version__}")
