"""The machine's state for a manifest: only what stays the same until someone changes it."""

import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from orchestrator.system import hardware, software


def system_state(project: Path, root: Path = Path("/")) -> dict[str, Any]:
    """`project` is the directory whose git commit is recorded."""
    probes: dict[str, Callable[[], object]] = {
        "host": platform.node,
        "cpu": lambda: hardware.cpu(root),
        "memory": lambda: hardware.memory(root),
        "kernel": lambda: hardware.kernel(root),
        "tuned_profile": lambda: hardware.tuned_profile(root),
        "gpus": lambda: hardware.gpus(root),
        "environment": software.environment,
        "git": lambda: software.git(project),
        "packages": software.packages,
        "opencl": software.opencl,
    }
    with ThreadPoolExecutor() as pool:
        running = {topic: pool.submit(probe) for topic, probe in probes.items()}
    return _without_gaps({topic: run.result() for topic, run in running.items()})


def _without_gaps(tree: dict[str, Any]) -> dict[str, Any]:
    pruned = {k: _without_gaps(v) if isinstance(v, dict) else v for k, v in tree.items()}
    return {key: value for key, value in pruned.items() if value not in (None, {})}
