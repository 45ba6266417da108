"""Finding the functions that a config names, and checking that they load."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.inspection import inspect_module
from orchestrator.spec.origin import Origin
from orchestrator.workloads import WORKLOADS
from orchestrator.workloads.functions import Function


def find_workload(name: str, origin: Origin, where: str = "workload") -> str:
    """A reference to the function that makes the workload's problems."""
    if name in WORKLOADS:
        return f"{WORKLOADS[name]}:problem"
    if name.endswith(".py"):
        name += ":problem"
    if ":" not in name:
        files = [file.name for folder in origin.directories for file in folder.glob("*.py")]
        raise UsageError(
            f"{where}: unknown workload '{name}'. {suggest(name, [*WORKLOADS, *files])}"
        )
    return find_function(name, None, origin, where)


def find_function(name: str, workload: str | None, origin: Origin, where: str) -> str:
    """`module:name` or `/path/file.py:name`. A bare name is looked for beside the `workload`."""
    module, _, name = name.rpartition(":")
    if module.endswith(".py"):
        module = _find_file(module, origin, where)
    elif module and (file := origin.find_module(module)):
        module = str(file)
    elif not module and workload is not None and not name.endswith(".py"):
        module = workload.rpartition(":")[0]
    elif not module:
        raise UsageError(f"{where}: write '{name}' as FILE.py:FUNCTION or MODULE:FUNCTION.")
    reference = f"{module}:{name}"
    contents = inspect_module(Function.read(reference))
    if contents.error:
        raise UsageError(f"{where}: {module}{contents.error}")
    if name not in contents.parameters:
        raise UsageError(
            f"{where}: {module} has no function '{name}'. {suggest(name, contents.own)}"
        )
    return reference


def load_function(reference: str) -> Callable[..., Any]:
    """Into this process, which only a workload's own function needs, for the types of its keys."""
    with redirect_stdout(sys.stderr):  # stdout is for results
        return Function.read(reference).load()


def _find_file(name: str, origin: Origin, where: str) -> str:
    path = origin.find(name)
    if path is None or not path.is_file():
        near = [file.name for folder in origin.directories for file in folder.glob("*.py")]
        folders = ", ".join(map(str, origin.directories))
        raise UsageError(f"{where}: no file '{name}' in {folders}. {suggest(name, near)}")
    return str(path.resolve())
