# onnxruntime's MatMulNBits in exact arithmetic.
ort:
  runner: python
  workload: gemv
  layout: ort_model
  setup: ort_session
  function: ort_run
  arguments: {accuracy_level: 0}
