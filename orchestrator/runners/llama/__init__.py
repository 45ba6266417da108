"""The `llama_bench` runner."""

KINDS = {"llama_bench": f"{__name__}.settings:LlamaBackend"}
