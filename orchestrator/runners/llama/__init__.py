"""The `llama_bench` runner."""
