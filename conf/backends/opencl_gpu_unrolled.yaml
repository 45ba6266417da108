# Written for GPUs; it runs on any device.
opencl_gpu_unrolled:
  runner: opencl
  workload: gemv
  source: gemv_gpu_unrolled.cl
  layout: row_groups
