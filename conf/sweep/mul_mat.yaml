# @package _global_
# Matrix products with weights in ggml's formats: m=1 is generation, m=512 prompt processing.
defaults:
  - override /backends: [mul_mat_blas, mul_mat_opencl]
  - override /shapes: [feed_forward]

name: mul_mat
workload: mul_mat
grid:
  m: [1, 512]
  type: [f32, f16, q8_0, q4_0, q4_K]
  bs: [1]
  nr: [1]
baseline: mul_mat_blas
plan:
  budget_s: 360
  precision: 0.02
  # Five blocks of two jobs give each arm at least a second on each case.
  min_time_s: 0.1
  samples: 1
  timeout_s: 120
