"""Kernel problems: seeded inputs, a reference answer, and their FLOPs and bytes.

The kernel worker imports this package, so it depends on NumPy alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.workloads.interface import Workload

WORKLOADS = {"gemv": "orchestrator.workloads.gemv.workload"}


def load_workload(name: str) -> "Workload[Any, Any]":
    workload: Workload[Any, Any] = import_module(WORKLOADS[name]).WORKLOAD
    return workload
