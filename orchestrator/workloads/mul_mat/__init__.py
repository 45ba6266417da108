"""Matrix products with weights in ggml's block formats, after its test-backend-ops."""

from orchestrator.workloads.mul_mat.blas import dense, numpy_dense
from orchestrator.workloads.mul_mat.layouts import cpu_blocks, gpu_blocks
from orchestrator.workloads.mul_mat.reference import problem

__all__ = ["cpu_blocks", "dense", "gpu_blocks", "numpy_dense", "problem"]
