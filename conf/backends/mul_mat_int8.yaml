# For CPUs and quantised weights. Rounds the activations to int8 as ggml does, inside the timing.
mul_mat_int8:
  runner: opencl
  workload: mul_mat
  source: mul_mat_int8.cl
  layout: int8_groups
  tolerance: 0.08
