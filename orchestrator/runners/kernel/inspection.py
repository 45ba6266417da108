"""Looking into a user's module from a process of its own.

Imported here, one that aborts would end the orchestrator, and two of one name would meet.
"""

import dis
import inspect
import json
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from orchestrator.workloads.functions import Function, parameters
from orchestrator.workloads.user_files import import_root

_LONGEST_IMPORT_S = 600


@dataclass(frozen=True)
class Contents:
    error: str | None = None
    """To follow the module's name."""
    parameters: dict[str, list[str]] = field(default_factory=dict)
    """Of each callable."""
    ignored: dict[str, list[str]] = field(default_factory=dict)
    """Of each function, the parameters that its body never reads."""
    own: list[str] = field(default_factory=list)
    """The callables that it defines itself."""
    imported_files: list[str] = field(default_factory=list)
    """From its own folder, and below."""


_inspected: dict[tuple[str, bytes | None], Contents] = {}


def inspect_module(function: Function) -> Contents:
    """Each module once, unless the function is not among what was found then."""
    key = function.module, function.source
    if key not in _inspected or function.name not in _inspected[key].parameters:
        _inspected[key] = _contents(function) if function.is_shipped else _from_a_child(function)
    return _inspected[key]


def imported_beside(file: Path) -> set[Path]:
    """The modules in its folder that any inspected file has imported."""
    imported = (Path(path) for each in _inspected.values() for path in each.imported_files)
    return {path for path in imported if path.parent == file.parent}


def _from_a_child(function: Function) -> Contents:
    command = [sys.executable, "-P", "-m", __name__, f"{function.module}:{function.name}"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=_LONGEST_IMPORT_S
        )
    except subprocess.TimeoutExpired:
        return Contents(f" does not load within {_LONGEST_IMPORT_S} s")
    if done.returncode or not done.stdout:
        status = done.returncode
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Contents(f" does not load: importing it ends the process ({how})")
    return Contents(**json.loads(done.stdout))


def _contents(function: Function) -> Contents:
    try:
        module = function.load_module()
    except BaseException as error:  # the user's code can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == function.module]
        return Contents(f"{''.join(lines[-1:])} does not load: {type(error).__name__}: {error}")
    found = {name: value for name, value in vars(module).items() if inspect.isroutine(value)}
    for name in (function.name, "layout"):
        with suppress(AttributeError):
            if callable(value := attrgetter(name)(module)):
                found[name] = value
    return Contents(
        parameters={name: list(parameters(value)) for name, value in found.items()},
        ignored={
            name: _never_read(value) for name, value in found.items() if _is_own(value, module)
        },
        own=[name for name, value in found.items() if _is_own(value, module)],
        imported_files=[] if function.source is None else _imported_from(Path(function.module)),
    )


def _is_own(function: Callable[..., Any], module: ModuleType) -> bool:
    return str(getattr(function, "__module__", "")).startswith(module.__name__)


def _never_read(function: Callable[..., Any]) -> list[str]:
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return []
    read: set[object] = set()
    for step in dis.get_instructions(function):
        read.update(step.argval if isinstance(step.argval, tuple) else [step.argval])
    can_see_all = read & {"locals", "vars", "eval", "exec"}
    return [] if can_see_all else [name for name in parameters(function) if name not in read]


def _imported_from(file: Path) -> list[str]:
    """A virtual environment or this program may lie in the same folder."""
    root, others = import_root(file), (sys.prefix, sys.base_prefix, Path(__file__).parents[2])
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return sorted(
        str(path)
        for path in {Path(path) for path in paths if isinstance(path, str)}
        if path.suffix == ".py" and path.is_relative_to(root) and path.is_file()
        if not any(path.is_relative_to(o) and not root.is_relative_to(o) for o in others)
    )


if __name__ == "__main__":
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # for what the module prints
    json.dump(asdict(_contents(Function.read(sys.argv[1]))), answer)
    answer.flush()
    os._exit(0)  # whatever threads it has started
