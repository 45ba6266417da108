# onnxruntime's MatMulNBits with the activations rounded to int8.
ort_int8:
  runner: python
  workload: gemv
  layout: ort_model
  setup: ort_session
  function: ort_run
  arguments: {accuracy_level: 4}
  tolerance: 0.08
