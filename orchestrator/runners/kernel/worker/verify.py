"""Checking an arm's output against the reference."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import Problem

# Float16's is set by the rounding of the output itself. Whole numbers must be exact.
_TOLERANCES = {"float16": 5e-3, "float32": 1e-4, "float64": 1e-10, "complex64": 1e-4}
_ROUNDING = 0.05


class Reference:
    """Without a problem there is none, and nothing is checked."""

    def __init__(self, problem: Problem | None) -> None:
        self.is_absent = problem is None
        self._expected = np.atleast_1d(problem.expected if problem else np.empty(0))
        if problem is None:
            return
        expected = self._expected
        if expected.dtype.kind not in "biufc" or not expected.size or np.isnan(expected).any():
            raise WorkloadError("the problem's `expected` must be an array of numbers, without NaN")
        narrowed = {"float64": "float32", "complex128": "complex64"}.get(expected.dtype.name)
        self._dtype = np.dtype(problem.output_dtype or narrowed or expected.dtype)
        self._wide = np.result_type(expected.dtype, np.float64)
        self._sizes = problem.typical_size or _sizes_of(expected.astype(self._wide))
        usual = _TOLERANCES.get(self._dtype.name, 0)
        self._tolerance = usual if problem.tolerance is None else problem.tolerance

    @cached_property
    def poison(self) -> Array:
        """An output in which an element that the arm never writes cannot pass."""
        if self.is_absent:
            return self._expected
        if self._dtype.kind in "fc":
            return np.full(self._expected.shape, np.nan, self._dtype)
        # In place: a freed copy of the answer could come back to an arm as uninitialised memory.
        poison = self._expected.astype(self._dtype, order="C")
        return np.invert(poison, out=poison)

    def decoy(self) -> Array:
        """An output that looks finished, and is wrong: the right values, one place along."""
        decoy = self.poison.copy()
        np.copyto(decoy.reshape(-1)[1:], self._expected.reshape(-1)[:-1], casting="unsafe")
        return decoy

    def relative_error(self, read: Callable[[], Array], tolerance: float | None) -> float | None:
        """The largest, relative to an output's size. Raises ArmError beyond the tolerance."""
        if self.is_absent:
            return None
        tolerance = self._tolerance if tolerance is None else tolerance
        output, expected = self._shaped(read()), self._expected
        differs = output != expected  # first, for infinities and for integers beyond a float
        errors = np.zeros(expected.shape, self._wide)
        np.subtract(output, expected, out=errors, where=differs, dtype=self._wide)
        errors = np.abs(errors) / self._sizes
        wrong = differs & ~(errors < tolerance)
        if not wrong.any():
            return float(errors.max())
        worst = tuple(map(int, np.unravel_index(np.where(wrong, errors, -1).argmax(), wrong.shape)))
        cause = (
            f"{wrong.sum():,} of {wrong.size:,} outputs are beyond the tolerance of {tolerance:g}; "
            f"the worst, at {list(worst)}, is {output[worst]:.7g} and should be "
            f"{expected[worst]:.7g}"
        )
        if unwritten := np.isnan(output).sum():
            cause += f"; {unwritten:,} are NaN or were never written"
        elif 0 < tolerance < errors[worst] < _ROUNDING:
            cause += f". If an error of {errors[worst]:.1g} is only rounding, raise `tolerance`"
        raise ArmError("wrong_result", cause)

    def _shaped(self, output: Array) -> Array:
        wanted = self._expected.shape
        if output.dtype.kind not in "biufc":
            raise ArmError("wrong_result", "the result is not an array of numbers")
        if output.squeeze().shape != self._expected.squeeze().shape:
            raise ArmError("wrong_result", f"the result has shape {output.shape}, not {wanted}")
        return output.reshape(wanted)


def _root_mean_square(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)]).astype(np.float64)
    return float(np.sqrt(np.square(sizes).sum() / max(1, sizes.size)))


def _sizes_of(expected: Array) -> Array:
    """A peak, as in a softmax, is rounded in proportion to its own size."""
    sizes: Array = np.maximum(np.abs(np.nan_to_num(expected)), _root_mean_square(expected) or 1.0)
    return sizes
