name: gemv
workload: gemv
models: {}
shapes:
  4096x4096:
    m: 1
    n: 4096
    k: 4096
  4096x11008:
    m: 1
    n: 4096
    k: 11008
  4096x12288:
    m: 1
    n: 4096
    k: 12288
  11008x4096:
    m: 1
    n: 11008
    k: 4096
  12288x4096:
    m: 1
    n: 12288
    k: 4096
  22016x4096:
    m: 1
    n: 22016
    k: 4096
grid:
  symmetric:
  - true
  dtype:
  - float32
backends:
  numpy_dense:
    runner: python
    workload: gemv
    layout: dense
    function: numpy_dense
  opencl_simple:
    runner: opencl
    workload: gemv
    source: gemv_simple.cl
    layout: rows
vary: {}
baseline: numpy_dense
only:
- 4096x4096
skip: []
seed: 1
plan:
  order: abba
  max_blocks: 2
  min_blocks: 2
  budget_s: 205.0
  warmup: 1
  samples: 1
  launches: auto
  min_time_s: 0.03
  timeout_s: 30.0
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
