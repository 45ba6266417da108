# @package _global_
name: race
backends:
  timed: {runner: command, argv: [./timed.sh, "{ms}"], timing: reported, vary: {ms: [5, 1, 8, 9]}}
plan: {race: true, max_blocks: 20, warmup: 0, samples: 2, min_time_s: 0}
seed: 2
