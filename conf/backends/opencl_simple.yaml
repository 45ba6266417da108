opencl_simple:
  runner: opencl
  workload: gemv
  source: gemv_simple.cl
  layout: rows
