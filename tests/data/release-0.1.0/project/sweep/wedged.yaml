# @package _global_
# From the third execution on, every arm fails.
backends:
  a: {runner: command, shell: true, argv: "echo >>count; [ $(wc -l <count) -lt 3 ]"}
  b: {runner: command, shell: true, argv: "echo >>count; [ $(wc -l <count) -lt 3 ]"}
plan: {warmup: 0, samples: 1, min_time_s: 0}
