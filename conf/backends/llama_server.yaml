# The llama-server on PATH, with its own defaults.
llama_server:
  runner: llama_server
  binary: llama-server
