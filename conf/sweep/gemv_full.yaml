# @package _global_
# Int4 matrix-vector products in both float types, by every kernel.
defaults:
  - override /backends:
      - numpy_dense
      - opencl_simple
      - opencl_tuned
      - opencl_int8
      - opencl_gpu_basic
      - opencl_gpu_unrolled
      - ort
      - ort_int8
  - override /shapes: [llm_decode]

name: gemv_full
workload: gemv
grid:
  symmetric: [true, false]
  dtype: [float32, float16]
baseline: numpy_dense
plan:
  budget_s: 1200
  precision: 0.02
  samples: 3
  timeout_s: 60
