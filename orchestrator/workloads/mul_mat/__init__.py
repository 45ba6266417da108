"""Matrix products with weights in ggml's block formats, after its test-backend-ops."""

from orchestrator.workloads.mul_mat.blas import dense, numpy_dense
from orchestrator.workloads.mul_mat.int8_layout import int8_groups
from orchestrator.workloads.mul_mat.layouts import cpu_blocks, gpu_blocks
from orchestrator.workloads.mul_mat.reference import problem

__all__ = ["cpu_blocks", "dense", "gpu_blocks", "int8_groups", "numpy_dense", "problem"]
