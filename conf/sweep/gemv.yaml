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
  budget_s: 225
  precision: 0.02
  # Short visits keep the arms close in time, where they see the same machine.
  min_time_s: 0.015
  samples: 1
  timeout_s: 30
