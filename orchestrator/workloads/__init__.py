"""Kernel problems: seeded inputs, a reference answer, and their FLOPs and bytes.

The kernel worker imports this package, so it depends on NumPy alone until a workload needs more.
"""

WORKLOADS = {name: f"{__name__}.{name}" for name in ("gemv", "mul_mat", "decode_attention")}
