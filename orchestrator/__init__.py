"""Interleaved benchmarks, with a verdict whose error rate is known.

These four names are the whole Python interface: what a workload's file may need.
"""

from orchestrator.workloads.interface import Launch, Layout, Problem, UnsupportedError

__all__ = ["Launch", "Layout", "Problem", "UnsupportedError"]
