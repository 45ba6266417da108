# @package _global_
models:
  local: {path: tiny.gguf, label: Local}
  remote: {repo: example/model, file: model.gguf, revision: main}
  random:
    synthetic:
      layers: 1
      embedding: 64
      feed_forward: 64
      heads: 2
      kv_heads: 1
      vocabulary: 64
      tied_embeddings: true
      quantisation: q8_0
shapes: {all: {n_prompt: 8, n_gen: 4, n_depth: 16}}
grid: {n_ubatch: [32, 64]}
backends:
  all:
    runner: llama_bench
    binary: llama-bench
    env: {GGML_VK_VISIBLE_DEVICES: 0}
    wrapper: nice -n 1
    expect_backend: CPU
    prepare: "true"
    cleanup: ["true"]
    threads: 1
    n_gpu_layers: 0
    n_batch: 64
    type_k: f16
    type_v: f16
    rpc: 127.0.0.1:50052
    extra_args: [--poll, 0]
    vary: {flash_attn: [0, 1, auto], mmap: [0, 1]}
