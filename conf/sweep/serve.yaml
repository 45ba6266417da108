# @package _global_
# llama-server from PATH, on a synthetic model. Add backends or `vary` to get comparisons.
defaults:
  - override /backends: [llama_server]
  - override /models: [smollm2_135m]
  - override /shapes: [serve_default]

name: serve
plan:
  samples: 1
  precision: 0.03
  budget_s: 120
