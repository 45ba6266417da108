"""The `llama_server` and `openai_server` runners."""

KINDS = {
    "llama_server": f"{__name__}.llama_settings:LlamaServerBackend",
    "openai_server": f"{__name__}.openai_settings:OpenAIBackend",
}
