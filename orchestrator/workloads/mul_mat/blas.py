"""The baseline: float32 BLAS on the dequantised matrices."""

import numpy as np

from orchestrator.workloads.arrays import Array
from orchestrator.workloads.mul_mat.formats import FORMATS
from orchestrator.workloads.mul_mat.reference import MulMatCase, row_slabs


def dense(case: MulMatCase, weights: Array) -> dict[str, Array]:
    quantised = weights.reshape(case.bs * case.n, -1)
    matrices = np.empty((len(quantised), case.k), np.float32)
    for rows in row_slabs(len(quantised), case.k):
        matrices[rows] = FORMATS[case.type].dequantise(quantised[rows])
    return {"matrices": matrices.reshape(case.bs, case.n, case.k)}


def numpy_dense(x: Array, matrices: Array, output: Array) -> None:
    np.matmul(x, matrices.transpose(0, 2, 1), out=output)
