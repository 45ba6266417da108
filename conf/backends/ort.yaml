# onnxruntime's MatMulNBits at accuracy_level 0.
ort:
  runner: python
  implementation: ort
