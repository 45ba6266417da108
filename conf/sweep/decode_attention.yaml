# @package _global_
# One token's attention over a float16 KV cache: do two tokens at a time score faster than one?
defaults:
  - override /backends: [attention_opencl]

name: decode_attention
workload: decode_attention
grid:
  tokens: [512, 4096, 32768]
  cache_capacity: [0]
  window: [0]
  query_heads: [32]
  kv_heads: [8]
  head_dimension: [128]
vary:
  SCORE_TOKEN_TILE: [1, 2]
plan:
  budget_s: 60
  precision: 0.02
  timeout_s: 60
