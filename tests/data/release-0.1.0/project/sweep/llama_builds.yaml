# @package _global_
defaults:
  - override /models: [tiny]
name: llama_builds
shapes: {pp: {n_prompt: 8}}
backends:
  old: {runner: llama_bench, binary: "${oc.env:LLAMA_BUILDS}/5649/bin/llama-bench"}
  new: {runner: llama_bench, binary: "${oc.env:LLAMA_BUILDS}/9222/bin/llama-bench"}
plan: {min_blocks: 2, max_blocks: 2, samples: 2, min_time_s: 0}
threads: 1
seed: 4
