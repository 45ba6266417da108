# @package _global_
# Is every kernel right? Exits 3 if one is not. Its timings mean nothing.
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
      - mul_mat_blas
      - mul_mat_opencl
      - mul_mat_int8
      - mul_mat_gpu
      - attention_numpy
      - attention_opencl
      - attention_gpu
  - override /shapes: [awkward]

name: check
check: true
cache: warm
# PORTABLE=1 does without a CPU's instruction-set builtins, as a GPU has to.
backends:
  opencl_tuned: {vary: {PORTABLE: [0, 1]}}
  opencl_int8: {vary: {PORTABLE: [0, 1]}}
  mul_mat_opencl: {vary: {PORTABLE: [0, 1]}}
  mul_mat_int8: {vary: {PORTABLE: [0, 1]}}
  attention_opencl: {vary: {PORTABLE: [0, 1]}}
  opencl_gpu_basic: {defines: {PORTABLE: 1}}
  opencl_gpu_unrolled: {defines: {PORTABLE: 1}}
  mul_mat_gpu: {defines: {PORTABLE: 1}}
  attention_gpu: {defines: {PORTABLE: 1}}
  # The same kernels on the other paths that this CPU can run.
  opencl_tuned_paths:
    <<: &paths {runner: opencl, vary: {CPU_ISA: "${lesser_isas:}"}}
    workload: gemv
    source: gemv_tuned.cl
    layout: tiles
  opencl_int8_paths:
    {<<: *paths, workload: gemv, source: gemv_int8.cl, layout: int8_tiles, tolerance: 0.08}
  mul_mat_opencl_paths: {<<: *paths, workload: mul_mat, source: mul_mat_cpu.cl, layout: cpu_blocks}
  mul_mat_int8_paths:
    {<<: *paths, workload: mul_mat, source: mul_mat_int8.cl, layout: int8_groups, tolerance: 0.08}
  attention_opencl_paths:
    {<<: *paths, workload: decode_attention, source: attention_cpu.cl, layout: cpu_stages}
plan:
  order: random
  max_blocks: 1
  budget_s: null
  warmup: 0
  samples: 1
  launches: 1
  min_time_s: 0
  timeout_s: 120
  retries: 0
tracking:
  enabled: false
