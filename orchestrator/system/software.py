"""OpenCL devices, environment, git commit and package versions."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from orchestrator.system.opencl import opencl_devices
from orchestrator.system.sources import output_of, text_of

# Only these are stored: the rest of an environment is none of a benchmark's business.
_TUNING_VARIABLE = re.compile(
    r"\w+_(?:NUM|MAXIMUM)_THREADS|\w+_VISIBLE_DEVICES|VK_(?:ICD_FILENAMES|DRIVER_FILES)"
    r"|(?:OMP|GOMP|KMP|OPENBLAS|POCL|GGML|HSA|ROCBLAS|RADV)_\w+|AMD_VULKAN_ICD"
)
_PACKAGES = (
    "orchestrator",
    "numpy",
    "scipy",
    "pyopencl",
    "pocl-binary-distribution",
    "onnxruntime",
    "gguf",
    "hydra-core",
    "mlflow",
    "torch",
    "triton",
)


def opencl() -> dict[str, dict[str, str]]:
    return {
        str(d.index): {"name": d.name, "platform": d.platform, "kind": d.kind, "driver": d.driver}
        for d in opencl_devices()
    }


def environment() -> dict[str, str]:
    return {
        name: os.environ[name] for name in sorted(os.environ) if _TUNING_VARIABLE.fullmatch(name)
    }


def git(directory: Path) -> dict[str, object]:
    commit = output_of("git", "-C", directory, "rev-parse", "HEAD")
    if not commit:
        return {}
    changes = output_of(
        "git", "--no-optional-locks", "-C", directory, "status", "--porcelain", "-uno"
    )
    return {"commit": commit, "dirty": None if changes is None else bool(changes)}


def packages() -> dict[str, str | None]:
    versions = {
        "python": platform.python_version(),
        "rocm": text_of(Path("/opt/rocm/.info/version")),
    }
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
