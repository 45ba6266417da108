# Every key, with its default. docs/config.md explains them.
defaults:
  - _self_
  - plan: abba
  - backends: []
  - models: []
  - shapes: []
  - override hydra/job_logging: none
  - override hydra/help: orchestrator

name: sweep
workload: null

models: {}
shapes: {}
grid: {}

backends: {}
vary: {}
pinned: []
baseline: null

only: []
skip: []
seed: null

plan:
  order: abba
  min_blocks: null
  max_blocks: 200
  budget_s: 600
  rounds: null
  warmup: auto
  samples: 5
  launches: auto
  min_time_s: 0.02
  timeout_s: 600
  build_timeout_s: 3600
  cooldown_s: 0
  retries: 1
  metrics: null
  alpha: 0.05
  margin: 0.02
  precision: null
  tests_per_process: one
  race: false
  search: false
  limits: {}
  recover: null

device: null
threads: null
cache: cold

quality:
  text: null
  reference: null
  context: 512
  chunks: 16

sort: config
dry_run: false
gate: false
check: false

shard:
  count: 1
  index: 0

tracking:
  enabled: true
  uri: null
  experiment: orchestrator

hydra:
  output_subdir: null
  hydra_logging:
    root:
      level: WARNING
    handlers:
      console:
        stream: ext://sys.stderr
  job:
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${unique:}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${unique:}
