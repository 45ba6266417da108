# Float32 BLAS on the dequantised matrix.
numpy_dense:
  runner: python
  workload: gemv
  layout: dense
  function: numpy_dense
