# @package _global_
# Int4 matrix-vector products, as in token generation.
defaults:
  - override /backends: [numpy_dense, opencl_simple, opencl_tuned, opencl_int8, ort, ort_int8]
  - override /shapes: [llm_decode]

name: gemv
workload: gemv
grid:
  symmetric: [true, false]
  dtype: [float32]
baseline: numpy_dense
plan:
  budget_s: 222
  precision: 0.02
  samples: 1  # so that a slow arm's visit is short too
  timeout_s: 30
