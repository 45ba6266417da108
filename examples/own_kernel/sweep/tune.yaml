# @package _global_
# The best of eight tunings: orchestrator -cd examples/own_kernel +sweep=tune
name: rms_norm_tuning
workload: rms_norm.py
grid: {rows: 500, columns: 4096}
backends:
  after:
    runner: opencl
    source: after.cl
    global_size: ceil(rows / GROUP) * GROUP
    local_size: GROUP
vary:
  SUMS: [1, 4, 16, 64]
  GROUP: [1, 32]
plan: {race: true, budget_s: 30}
