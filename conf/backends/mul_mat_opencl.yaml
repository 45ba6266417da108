mul_mat_opencl:
  runner: opencl
  workload: mul_mat
  source: mul_mat_cpu.cl
  layout: cpu_blocks
  gpu: {source: mul_mat_gpu.cl, layout: gpu_blocks}
