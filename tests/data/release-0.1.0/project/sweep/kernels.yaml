# @package _global_
name: kernels
workload: scale.py
grid: {size: 4096}
backends:
  multiplied: {runner: python, function: multiplied}
  in_chunks: {runner: python, function: in_chunks, vary: {chunk: [256]}}
  refusing: {runner: python, function: refusing}
  kernel: {runner: opencl, source: scale.cl, layout: one_stage, defines: {FACTOR: 1}}
  wrong: {runner: opencl, source: scale.cl, defines: {FACTOR: 2}}
plan: {min_blocks: 4, max_blocks: 4, warmup: 1, samples: 3, launches: 2, min_time_s: 0, retries: 0}
device: cpu
threads: 1
cache: warm
seed: 3
