# What mul_mat_opencl runs on a GPU, on any device.
mul_mat_gpu:
  runner: opencl
  workload: mul_mat
  source: mul_mat_gpu.cl
  layout: gpu_blocks
