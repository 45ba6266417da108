"""The baseline: float32 BLAS on the dequantised matrix."""

import numpy as np

from orchestrator.workloads.arrays import Array
from orchestrator.workloads.gemv.reference import GemvCase, dequantised_slabs


def dense(
    case: GemvCase, weights: Array, scales: Array, zero_points: Array | None
) -> dict[str, Array]:
    matrix = np.empty((case.n, case.k), np.float32)
    for rows, slab in dequantised_slabs(case, weights, scales, zero_points, np.float32):
        matrix[rows] = slab
    return {"matrix": matrix}


def numpy_dense(x: Array, matrix: Array, output: Array) -> None:
    """BLAS takes its thread count from the worker's environment."""
    np.matmul(x.astype(np.float32, copy=False), matrix.T, out=output)
