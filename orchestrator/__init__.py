"""Interleaved benchmarks, with a verdict whose error rate is known.

These names are the whole Python interface; every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from orchestrator.errors import UsageError
from orchestrator.workloads.interface import Launch, Layout, Problem, UnsupportedError

if TYPE_CHECKING:
    from orchestrator.api import SweepError, load_result, run_sweep
else:  # a workload's file imports this module in every worker, and needs none of `api`

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("orchestrator.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Launch",
    "Layout",
    "Problem",
    "SweepError",
    "UnsupportedError",
    "UsageError",
    "load_result",
    "run_sweep",
]
