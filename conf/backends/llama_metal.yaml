# A build for Apple silicon.
llama_metal:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_METAL,llama-bench}
  expect_backend: Metal
  n_gpu_layers: 999
