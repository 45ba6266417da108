# Rounds the activations to int8, inside the timed region. A typical output errs by 0.005.
opencl_int8:
  runner: opencl
  workload: gemv
  source: gemv_int8.cl
  layout: int8_tiles
  tolerance: 0.08
