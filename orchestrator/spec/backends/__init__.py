"""The settings of each runner's backends."""

from orchestrator.spec.backends.base import Backend
from orchestrator.spec.backends.kernel import OpenCLBackend, PythonBackend

BACKEND_TYPES: dict[str, type[Backend]] = {"opencl": OpenCLBackend, "python": PythonBackend}
