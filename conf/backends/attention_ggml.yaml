# ggml's own attention on the CPU, with flash attention or without, whichever is faster.
attention_ggml:
  runner: ggml
  workload: decode_attention
  library: ${oc.env:GGML_LIB_DIR,null}
