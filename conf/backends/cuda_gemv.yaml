# Needs the extra for CUDA, and an NVIDIA GPU. It has not yet run on one.
cuda_gemv:
  runner: cuda
  workload: gemv
  source: gemv_cuda.cu
  layout: row_groups
