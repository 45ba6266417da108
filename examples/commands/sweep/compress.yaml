# @package _global_
# orchestrator -cd examples/commands +sweep=compress
name: compress
grid: {level: [1, 9]}
backends:
  gzip: {runner: command, argv: [gzip, "-{level}", -c, ../../README.md]}
  rsyncable: {runner: command, argv: [gzip, --rsyncable, "-{level}", -c, ../../README.md]}
baseline: gzip
plan: {warmup: 1, budget_s: 30}
