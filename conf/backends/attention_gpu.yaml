# What attention_opencl runs on a GPU, on any device.
attention_gpu:
  runner: opencl
  workload: decode_attention
  source: attention_gpu.cl
  layout: gpu_stages
