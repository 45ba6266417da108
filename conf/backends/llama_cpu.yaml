# Any build, kept off the GPU.
llama_cpu:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_CPU,llama-bench}
  n_gpu_layers: 0
  # For builds that have neither --device nor --no-op-offload.
  env: {CUDA_VISIBLE_DEVICES: "", HIP_VISIBLE_DEVICES: "-1", GGML_VK_VISIBLE_DEVICES: ""}
