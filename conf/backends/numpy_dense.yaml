# Float32 BLAS on the dequantised matrix.
numpy_dense:
  runner: python
  implementation: numpy_dense
