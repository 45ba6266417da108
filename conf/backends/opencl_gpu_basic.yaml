# Written for GPUs; it runs on any device.
opencl_gpu_basic:
  runner: opencl
  workload: gemv
  source: gemv_gpu_basic.cl
  layout: row_groups
