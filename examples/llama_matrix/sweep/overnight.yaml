# @package _global_
# Every model in a directory on every build, in a night:
#   MODELS=~/models orchestrator -cd examples/llama_matrix +sweep=overnight
#   orchestrator report --matrix --format markdown outputs/DATE/RUN
defaults:
  - override /shapes: [llama_default]

name: overnight
models:
  all: {path: "${oc.env:MODELS}"}
backends:
  vulkan_radv:
    runner: llama_bench
    wrapper: [toolbox, run, -c, llama-vulkan-radv, --]
    expect_backend: Vulkan
    n_gpu_layers: 999
    mmap: false
  rocm_7_2:
    label: ROCm 7.2
    runner: llama_bench
    wrapper: [toolbox, run, -c, llama-rocm-7.2, --]
    env: {ROCBLAS_USE_HIPBLASLT: 1}
    expect_backend: ROCm
    n_gpu_layers: 999
    mmap: false
vary: {flash_attn: [1]}
plan:
  tests_per_process: all  # load each model once per job, not once per test
  order: random  # one job per arm and block, so the matrix is full as early as it can be
  samples: 3
  budget_s: 32400
  timeout_s: 1800
