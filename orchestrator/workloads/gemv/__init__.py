"""Int4 matrix-vector products, in the layout of onnxruntime's MatMulNBits."""

from orchestrator.workloads.gemv.blas import dense, numpy_dense
from orchestrator.workloads.gemv.layouts import int8_tiles, row_groups, rows, tiles
from orchestrator.workloads.gemv.ort import ort_model, ort_run, ort_session
from orchestrator.workloads.gemv.reference import problem

__all__ = [
    "dense",
    "int8_tiles",
    "numpy_dense",
    "ort_model",
    "ort_run",
    "ort_session",
    "problem",
    "row_groups",
    "rows",
    "tiles",
]

layout = rows  # for a kernel that names none
