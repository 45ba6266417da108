# @package _global_
# Two versions of a kernel: orchestrator -cd examples/own_kernel +sweep=compare
name: rms_norm
workload: rms_norm.py
grid: {rows: 512, columns: [1000, 4096]}
backends:
  before: {runner: opencl, source: before.cl, global_size: rows}
  after: {runner: opencl, source: after.cl, global_size: rows}
plan: {budget_s: 30}
