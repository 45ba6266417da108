name: llama
workload: null
models:
  tiny:
    synthetic:
      layers: 2
      embedding: 128
      feed_forward: 256
      heads: 2
      kv_heads: 2
      vocabulary: 512
      tied_embeddings: true
      quantisation: q4_0
shapes:
  pp512:
    n_prompt: 512
  tg128:
    n_gen: 128
grid: {}
backends:
  llama:
    runner: llama_bench
    binary: llama-bench
vary:
  flash_attn:
  - 0
  - 1
baseline: null
only:
- tg128
skip: []
seed: 1
plan:
  order: random
  max_blocks: 2
  min_blocks: 2
  budget_s: 3600.0
  warmup: auto
  samples: 2
  launches: auto
  min_time_s: 0.02
  timeout_s: 1800.0
  cooldown_s: 0.0
  retries: 1
  alpha: 0.05
  margin: 0.02
  precision: null
  tests_per_process: one
  race: false
  recover: null
device: null
threads: null
cache: cold
sort: config
dry_run: false
gate: false
check: false
shard:
  count: 1
  index: 0
tracking:
  enabled: false
  uri: null
  experiment: orchestrator
