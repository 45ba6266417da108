# @package _global_
# llama-bench from PATH, on a synthetic model. Add backends to get comparisons.
defaults:
  - override /backends: [llama]
  - override /models: [smollm2_135m]
  - override /shapes: [llama_default]

name: llama
plan:
  samples: 2
  tests_per_process: auto
  timeout_s: 1800
  budget_s: 3600
