"""Every reader. A table or an object goes to the first that recognises it."""

from importlib import import_module

from orchestrator.readers.reader import Reader

_MODULES = (
    "llama_bench",
    "llama_batches",
    "llama_benchy",
    "llama_compare",
    "backend_ops",
    "kernel_explorer",
    "hyperfine",
    "google_benchmark",
    "pytest_benchmark",
    "summary",
    "abba_arm",
)
READERS: list[Reader] = [import_module(f"{__package__}.{name}").READER for name in _MODULES]
