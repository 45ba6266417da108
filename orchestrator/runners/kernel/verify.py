"""Checking an arm's output against the reference."""

from typing import Any

import numpy as np

from orchestrator.runners.kernel.prepared import ArmError
from orchestrator.workloads.interface import Array, Problem


def poisoned_output(problem: Problem[Any]) -> Array:
    """So that an element that the arm never writes cannot pass."""
    return np.full(problem.expected.shape, np.nan, problem.output_dtype)


def relative_error(problem: Problem[Any], output: Array, tolerance: float) -> float:
    """The largest error, relative to a typical output. Raises ArmError beyond the tolerance."""
    errors = np.abs(output - problem.expected) / problem.typical_size
    wrong = ~(errors <= tolerance)
    if not wrong.any():
        return float(errors.max())
    first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    cause = (
        f"{wrong.sum():,} of {wrong.size:,} outputs are beyond the tolerance of {tolerance:g}; "
        f"the first, at {list(first)}, is {output[first]:.6g} for {problem.expected[first]:.6g}"
    )
    if unwritten := np.isnan(output).sum():
        cause += f"; {unwritten:,} are NaN or were never written"
    raise ArmError("wrong_result", cause)
