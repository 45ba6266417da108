# A build with -DGGML_VULKAN=ON, on AMD's own driver alone.
llama_vulkan_amdvlk:
  runner: llama_bench
  binary: ${oc.env:LLAMA_BENCH_VULKAN,llama-bench}
  expect_backend: Vulkan
  n_gpu_layers: 999
  env: {AMD_VULKAN_ICD: AMDVLK, VK_LOADER_DRIVERS_SELECT: "amd_icd*"}
