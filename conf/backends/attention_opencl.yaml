# Tuning values: SCORE_TOKEN_TILE, VALUE_DIMENSION_TILE and VALUE_PARTITIONS.
attention_opencl:
  runner: opencl
  workload: decode_attention
  source: attention_cpu.cl
  layout: cpu_stages
  gpu: {source: attention_gpu.cl, layout: gpu_stages}
