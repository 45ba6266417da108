"""A workload's functions: loading them, and calling them with the values that they name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, is_dataclass, make_dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from orchestrator.errors import suggest
from orchestrator.workloads.user_files import run_file

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class WorkloadError(Exception):
    """The parts of a workload do not fit together. The message says how to mend it."""


@dataclass(frozen=True)
class Function:
    module: str
    """An importable name, or a file's path."""
    name: str
    source: bytes | None = field(default=None, repr=False)
    """A file's content, read once: an edit during a sweep must not change what is measured."""
    imports: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """Likewise the path and content of each module that it imports from its own folder."""

    @classmethod
    def read(cls, reference: str) -> Self:
        """From `module:name` or `/path/file.py:name`."""
        module, _, name = reference.rpartition(":")
        return cls(module, name, Path(module).read_bytes() if module.endswith(".py") else None)

    @property
    def is_shipped(self) -> bool:
        return self.module.startswith(f"{__package__}.")

    def load_module(self) -> ModuleType:
        if self.source is None:
            return import_module(self.module)
        return run_file(Path(self.module), self.source, self.imports)

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] = attrgetter(self.name)(self.load_module())
        return function


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those that can be passed by name."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # some built-in functions have none
        return {}
    return {name: p for name, p in signature.parameters.items() if p.kind in _BY_NAME}


def bind(function: Callable[..., Any], values: Mapping[str, Any]) -> "partial[Any]":
    """The function, with those of the values that it has parameters for."""
    wanted = parameters(function)
    for name, parameter in wanted.items():
        if name not in values and parameter.default is parameter.empty:
            raise WorkloadError(
                f"{getattr(function, '__name__', function)}() takes '{name}', which is no input "
                f"and no key of the case. {suggest(name, values)}"
            )
    return partial(function, **{name: values[name] for name in wanted if name in values})


def case_type(problem: Callable[..., Any]) -> type:
    """The dataclass that `problem` takes as `case`, or one made of its other parameters."""
    hints = inspect.get_annotations(problem, eval_str=True)
    if isinstance(stated := hints.get("case"), type) and is_dataclass(stated):
        return stated
    keys = [
        (name, hints.get(name, Any), field(default=MISSING if p.default is p.empty else p.default))
        for name, p in parameters(problem).items()
        if name not in ("rng", "threads")
    ]
    return make_dataclass("Case", keys, kw_only=True)
