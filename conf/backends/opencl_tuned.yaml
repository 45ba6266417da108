# Exact arithmetic.
opencl_tuned:
  runner: opencl
  workload: gemv
  source: gemv_tuned.cl
  layout: tiles
  gpu: {source: gemv_gpu_unrolled.cl, layout: row_groups}
