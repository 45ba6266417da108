# The llama-bench on PATH, with its own defaults.
llama:
  runner: llama_bench
  binary: llama-bench
