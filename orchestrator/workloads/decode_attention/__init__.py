"""One token's attention over a float16 KV cache."""

from orchestrator.workloads.decode_attention.blas import float32_cache, score, softmax, value
from orchestrator.workloads.decode_attention.layouts import cpu_stages, gpu_stages
from orchestrator.workloads.decode_attention.reference import problem

__all__ = ["cpu_stages", "float32_cache", "gpu_stages", "problem", "score", "softmax", "value"]
