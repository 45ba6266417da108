"""The settings of each runner's backends."""

from orchestrator.spec.backends.base import Backend
from orchestrator.spec.backends.command import CommandBackend
from orchestrator.spec.backends.kernel import OpenCLBackend, PythonBackend
from orchestrator.spec.backends.llama import LlamaBackend

BACKEND_TYPES: dict[str, type[Backend]] = {
    "opencl": OpenCLBackend,
    "python": PythonBackend,
    "llama_bench": LlamaBackend,
    "command": CommandBackend,
}
