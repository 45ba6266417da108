# @package _global_
# Int4 matrix-vector products, as in token generation.
defaults:
  - override /backends: [numpy_dense, opencl_simple, opencl_tuned, ort]
  - override /shapes: [llm_decode]

name: gemv
workload: gemv
grid:
  symmetric: [true, false]
  dtype: [float32]
baseline: numpy_dense
plan:
  budget_s: 200
  samples: 3
  timeout_s: 30
