"""Checking an arm's outputs against the reference."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from orchestrator.errors import suggest
from orchestrator.runners.kernel.recipes import Tolerance
from orchestrator.runners.kernel.worker.prepared import OUTPUT, ArmError, Outputs
from orchestrator.runners.kernel.worker.values import as_array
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
        self._outputs = _outputs_of(problem) if problem else {}
        self.updated = [name for name, each in self._outputs.items() if each.update is not None]
        """The inputs that an arm is to change in place."""

    @cached_property
    def poison(self) -> Outputs:
        """The other outputs, in which an element that the arm never writes cannot pass."""
        fresh = {n: each.poison() for n, each in self._outputs.items() if n not in self.updated}
        return {OUTPUT: np.empty(0)} if self.is_absent else fresh

    @property
    def names(self) -> list[str]:
        return [*self._outputs] or [OUTPUT]

    def decoy(self) -> Outputs:
        """Outputs that look finished, and are wrong: the right values, one place along."""
        decoys = {name: poison.copy() for name, poison in self.poison.items()}
        for name, decoy in decoys.items():
            right = self._outputs[name].values.reshape(-1)
            np.copyto(decoy.reshape(-1)[1:], right[:-1], casting="unsafe")
        return decoys

    def relative_error(self, read: Callable[[], Outputs], tolerance: Tolerance) -> float | None:
        """The largest, relative to an output's size. Raises ArmError beyond the tolerance."""
        if self.is_absent:
            return None
        outputs, own = read(), _for_each(self.names, tolerance, "tolerance")
        return max(each.check(outputs[name], own[name]) for name, each in self._outputs.items())


def _outputs_of(problem: Problem) -> dict[str, "_Expected"]:
    is_named = isinstance(problem.expected, Mapping)
    named: Any = problem.expected if is_named else {OUTPUT: problem.expected}
    if not named or not all(isinstance(name, str) and name.isidentifier() for name in named):
        raise WorkloadError("the problem's `expected` must be an array, or a dict of them by name")
    keys = ("output_dtype", "tolerance", "typical_size")
    own = [_for_each([*named], getattr(problem, key), key) for key in keys]
    return {
        name: _Expected(
            name, values, problem.inputs.get(name) if is_named else None, *(e[name] for e in own)
        )
        for name, values in named.items()
    }


def _for_each(names: list[str], given: Any, key: str) -> dict[str, Any]:
    """One value for all outputs, or some values by name."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, given)
    for name in (name for name in given if name not in names):
        raise WorkloadError(f"{key}: '{name}' is no output. {suggest(str(name), names)}")
    return {name: given.get(name) for name in names}


class _Expected:
    """One output. `before` is the input that it takes the place of, if any."""

    def __init__(
        self,
        name: str,
        values: object,
        before: object,
        dtype: DTypeLike | None = None,
        tolerance: float | None = None,
        typical_size: float | None = None,
    ) -> None:
        self._which = "" if name == OUTPUT else f"{name}: "
        self.values = expected = np.atleast_1d(as_array(values))
        if expected.dtype.kind not in "biufc" or not expected.size or np.isnan(expected).any():
            raise WorkloadError(
                f"{self._which}the problem's `expected` must be an array of numbers, without NaN"
            )
        if isinstance(before, np.ndarray):
            dtype = before.dtype
        narrowed = {"float64": "float32", "complex128": "complex64"}.get(expected.dtype.name)
        self._dtype = np.dtype(dtype or narrowed or expected.dtype)
        self._wide = np.result_type(expected.dtype, np.float64)
        self._sizes = typical_size or _sizes_of(expected.astype(self._wide))
        self._tolerance = _TOLERANCES.get(self._dtype.name, 0) if tolerance is None else tolerance
        self.update = None if before is None else self._distance_from(as_array(before))
        """The error of an arm that does nothing."""

    def poison(self) -> Array:
        if self._dtype.kind in "fc":
            return np.full(self.values.shape, np.nan, self._dtype)
        # In place: a freed copy of the answer could come back to an arm as uninitialised memory.
        poison = self.values.astype(self._dtype, order="C")
        return np.invert(poison, out=poison)

    def check(self, output: Array, tolerance: float | None) -> float:
        tolerance = self._tolerance if tolerance is None else tolerance
        if self.update and self.update < tolerance:
            raise WorkloadError(
                f"{self._which}the update is {self.update:.1g} of its size, within the tolerance "
                f"of {tolerance:g}, so an arm that did nothing would pass. Make the update larger, "
                "or `tolerance` smaller"
            )
        output, expected = self._shaped(output), self.values
        errors = self._errors(output)
        wrong = (output != expected) & ~(errors < tolerance)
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
        raise ArmError("wrong_result", self._which + cause)

    def _errors(self, output: Array) -> Array:
        differs = output != self.values  # first, for infinities and for integers beyond a float
        errors = np.zeros(output.shape, self._wide)
        np.subtract(output, self.values, out=errors, where=differs, dtype=self._wide)
        relative: Array = np.abs(errors) / self._sizes
        return relative

    def _distance_from(self, before: Array) -> float:
        try:
            return float(self._errors(self._shaped(before)).max())
        except ArmError:
            raise WorkloadError(
                f"{self._which}it is both an input and an output, so it is updated in place, and "
                "both must be arrays of numbers with one shape"
            ) from None

    def _shaped(self, output: Array) -> Array:
        wanted = self.values.shape
        if output.dtype.kind not in "biufc":
            raise ArmError("wrong_result", f"{self._which}the result is not an array of numbers")
        if output.squeeze().shape != self.values.squeeze().shape:
            cause = f"the result has shape {output.shape}, not {wanted}"
            raise ArmError("wrong_result", self._which + cause)
        return output.reshape(wanted)


def _root_mean_square(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)]).astype(np.float64)
    return float(np.sqrt(np.square(sizes).sum() / max(1, sizes.size)))


def _sizes_of(expected: Array) -> Array:
    """A peak, as in a softmax, is rounded in proportion to its own size."""
    sizes: Array = np.maximum(np.abs(np.nan_to_num(expected)), _root_mean_square(expected) or 1.0)
    return sizes
