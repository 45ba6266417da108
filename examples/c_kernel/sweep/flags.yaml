# @package _global_
# What each flag is worth: orchestrator -cd examples/c_kernel +sweep=flags
name: softmax_flags
workload: softmax.py
grid: {rows: 256, columns: 2048}
backends:
  softmax:
    runner: c
    source: softmax.c
    label: "{flags}"
    vary:
      flags:
        - -O2
        - -O3 -march=native
        - -O3 -march=native -ffast-math
        - -O3 -march=native -ffast-math -fopenmp
plan: {budget_s: 20}
