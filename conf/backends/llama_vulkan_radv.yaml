# A build with -DGGML_VULKAN=ON, on Mesa's driver alone.
llama_vulkan_radv:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_VULKAN,llama-bench}
  expect_backend: Vulkan
  n_gpu_layers: 999
  env: {AMD_VULKAN_ICD: RADV, VK_LOADER_DRIVERS_SELECT: "radeon_icd*"}
