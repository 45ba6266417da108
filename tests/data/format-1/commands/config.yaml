name: ab
workload: null
models: {}
shapes: {}
grid: {}
backends:
  A:
    shell: false
    prepare: null
    cleanup: null
    cwd: null
    timing: wall
    output: discard
    runner: command
    env: {}
    argv: sleep 0.01
    label: 'A: sleep 0.01'
  B:
    shell: false
    prepare: null
    cleanup: null
    cwd: null
    timing: wall
    output: discard
    runner: command
    env: {}
    argv: sleep 0.03
    label: 'B: sleep 0.03'
  C:
    shell: false
    prepare: null
    cleanup: null
    cwd: null
    timing: wall
    output: discard
    runner: command
    env: {}
    argv: ./flaky
    label: 'C: ./flaky'
  D:
    shell: false
    prepare: null
    cleanup: null
    cwd: null
    timing: wall
    output: discard
    runner: command
    env: {}
    argv: missing
    label: 'D: missing'
vary: {}
baseline: null
only: []
skip: []
seed: 1
plan:
  order: abba
  max_blocks: 7
  min_blocks: 5
  budget_s: 600.0
  warmup: 1
  samples: 1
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
  count: 1
  index: 0
tracking:
  enabled: false
  uri: null
  experiment: orchestrator
