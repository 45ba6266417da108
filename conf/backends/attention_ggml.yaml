# ggml's own flash attention on the CPU.
attention_ggml:
  runner: ggml
  workload: decode_attention
  library: ${oc.env:GGML_LIB_DIR,null}
