# @package _global_
# ggml's own operations. Compare two builds with '+vary.library=[old/build,new/build]'.
defaults:
  - override /backends: [mul_mat_ggml, attention_ggml]
  - override /shapes: [ggml_ops]

name: ggml
plan:
  budget_s: 240
  precision: 0.02
  samples: 1
  timeout_s: 120
