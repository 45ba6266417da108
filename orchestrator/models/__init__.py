"""GGUF models: fetching real ones, and writing synthetic ones."""
