# A build with -DGGML_HIP=ON.
llama_rocm:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_ROCM,llama-bench}
  expect_backend: ROCm
  n_gpu_layers: 999
