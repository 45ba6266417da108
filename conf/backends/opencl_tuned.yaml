opencl_tuned:
  runner: opencl
  source: gemv_tuned.cl
  layout: tiles
