# @package _global_
# Our int8 kernel against ggml's own. GGML_LIB_DIR is the folder with a build's libraries.
defaults:
  - override /backends: [mul_mat_ggml, mul_mat_int8]
  - override /shapes: [square]

name: mul_mat_int8
workload: mul_mat
grid:
  m: [1, 64, 512]
  type: [q8_0, q4_0, q4_K]
baseline: mul_mat_ggml
plan:
  budget_s: 90
  precision: 0.05
  samples: 1
  timeout_s: 120
