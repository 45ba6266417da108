# @package _global_
# Python functions: orchestrator -cd examples/python_functions +sweep=distances
name: distances
workload: distances.py
grid: {points: 256}
backends:
  broadcast: {runner: python, function: broadcast}
  in_chunks: {runner: python, function: in_chunks, vary: {chunk: [4, 32]}}
  by_product: {runner: python, function: by_product}
plan: {budget_s: 30}
