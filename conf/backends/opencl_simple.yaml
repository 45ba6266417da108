opencl_simple:
  runner: opencl
  source: gemv_simple.cl
  layout: rows
