# @package _global_
name: commands
grid: {seconds: [0.01, 0.02]}
backends:
  short: {runner: command, argv: [./nap.sh, "{seconds}"]}
  long: {runner: command, argv: [./nap.sh, 0.04], label: A long nap}
  broken: {runner: command, argv: [./broken.sh]}
plan: {min_blocks: 4, max_blocks: 4, warmup: once, samples: 1, min_time_s: 0, retries: 0}
seed: 1
