"""Matching a kernel's parameters to the inputs and outputs, by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from orchestrator.errors import suggest
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import OUTPUT, Outputs
from orchestrator.workloads.functions import WorkloadError


@dataclass(frozen=True)
class Parameter:
    kernel: str
    name: str
    type: str
    """As the source spells it."""
    dtype: str | None
    """NumPy's code for the number that it is or points to, if that is known."""
    is_pointer: bool
    is_const: bool

    def __str__(self) -> str:
        return f"kernel '{self.kernel}' takes {self.type} {self.name}"


def arguments_of(parameters: Sequence[Parameter], inputs: ArmInputs, outputs: Outputs) -> list[Any]:
    """For each parameter, an array's name, a typed number, or None for a null pointer."""
    values = {**inputs.values, **outputs}
    names = [parameter.name for parameter in parameters]
    if [*outputs] == [OUTPUT] and OUTPUT not in names:
        writable = [i for i, each in enumerate(parameters) if each.is_pointer and not each.is_const]
        for index in [index for index in writable if names[index] not in values][-1:]:
            names[index] = OUTPUT

    def argument(parameter: Parameter, name: str) -> Any:
        if name not in values:
            kind = np.ndarray if parameter.is_pointer else Real
            fitting = [name for name, value in values.items() if isinstance(value, kind)]
            raise WorkloadError(
                f"{parameter}, which is no input, no output and no key of the case. "
                + suggest(name, [each for each in fitting if each != OUTPUT])
            )
        if not parameter.is_pointer:
            return _number(parameter, values[name])
        if values[name] is None:
            return None
        _refuse_misreading(parameter, values[name], is_output=name in outputs)
        return name

    return [*map(argument, parameters, names)]


def _number(parameter: Parameter, value: Any) -> Any:
    code = parameter.dtype
    if code is None and isinstance(value, np.generic):
        return value  # a typedef, a vector or a struct, which the workload has typed itself
    code = code or ("i4" if isinstance(value, Integral) else "f4")
    number: Any = int(value) if isinstance(value, np.bool_) else value
    is_number = isinstance(number, Real)
    if not is_number or (not code.startswith("f") and number % 1):
        raise WorkloadError(
            f"{parameter}, but that input is of type {type(value).__name__}. Change the "
            "parameter's type, or make the input a number that fits it"
        )
    if code.startswith(("i", "u")) and not np.iinfo(code).min <= number <= np.iinfo(code).max:
        raise WorkloadError(f"{parameter}, which cannot hold {value}. Give it a wider type")
    return np.dtype(code).type(number)


def _refuse_misreading(parameter: Parameter, value: Any, is_output: bool) -> None:
    """NumPy's default is float64, and a kernel would read it as floats without a word.

    Bytes, unsigned words and vectors of integers are how kernels read packed data, so they pass.
    """
    if not isinstance(value, np.ndarray):
        raise WorkloadError(f"{parameter}, but that input is no NumPy array. Take it by value")
    code, numbers = parameter.dtype, ("f2", "f4", "f8", "i4", "i8")
    if code in numbers and value.dtype.str[1:] in numbers and value.dtype != code:
        how = " with the problem's `output_dtype`" * is_output
        raise WorkloadError(
            f"{parameter}, but that array holds {value.dtype}. Make it {np.dtype(code)}{how}, or "
            "change the parameter's type"
        )
