"""Interleaved benchmarks, with a verdict whose error rate is known.

These names are the whole Python interface; every module below this one is private.
"""

from orchestrator.api import SweepError, load_result, run_sweep
from orchestrator.errors import UsageError
from orchestrator.workloads.interface import Launch, Layout, Problem, UnsupportedError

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
