# NumPy's float32 BLAS on the dequantised matrices.
mul_mat_blas:
  runner: python
  workload: mul_mat
  layout: dense
  function: numpy_dense
