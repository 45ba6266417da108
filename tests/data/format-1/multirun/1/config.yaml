name: stages
workload: null
models: {}
shapes: {}
grid:
  words:
  - 1000
  - 2000
backends:
  count:
    runner: command
    argv:
    - python3
    - count_words.py
    - '{method}'
    - '{words}'
    timing: reported
    vary:
      method:
      - loop
      - counter
vary: {}
baseline: null
only: []
skip: []
seed: 1
plan:
  order: abba
  max_blocks: 2
  min_blocks: 2
  budget_s: 30.0
  warmup: 0
  samples: 5
  launches: auto
  min_time_s: 0.0
  timeout_s: 600.0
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
  count: 2
  index: 1
tracking:
  enabled: false
  uri: null
  experiment: orchestrator
