# ggml's own mul_mat on the CPU. With quantised weights it rounds the activations to 8 bits.
mul_mat_ggml:
  runner: ggml
  workload: mul_mat
  library: ${oc.env:GGML_LIB_DIR,null}
