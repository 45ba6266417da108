# @package _global_
# orchestrator -cd examples/commands +sweep=stages
name: stages
grid: {words: [50000]}
backends:
  count:
    runner: command
    argv: [python3, count_words.py, "{method}", "{words}"]
    timing: reported
    vary: {method: [loop, counter]}
plan: {warmup: 0, budget_s: 30}
