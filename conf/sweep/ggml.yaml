# @package _global_
# ggml's own operations. Compare two builds with '+vary.library=[old/build,new/build]'.
defaults:
  - override /shapes: [ggml_ops]

name: ggml
backends:
  ggml:
    runner: ggml
    library: ${oc.env:GGML_LIB_DIR,null}
plan:
  budget_s: 240
  precision: 0.02
  samples: 1
  timeout_s: 120
