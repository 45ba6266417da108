# A build with -DGGML_CUDA=ON.
llama_cuda:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_CUDA,llama-bench}
  expect_backend: CUDA
  n_gpu_layers: 999
