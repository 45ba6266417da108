"""Matching a kernel's parameters to the inputs, by name."""

import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyopencl as cl

from orchestrator.errors import suggest
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError

OUTPUT = "output"
_FLOATS = {"half": "f2", "float": "f4", "double": "f8"}
_SIGNED = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_SCALARS = _FLOATS | _SIGNED | {f"u{name}": f"u{code[1]}" for name, code in _SIGNED.items()}


@dataclass(frozen=True)
class _Parameter:
    kernel: str
    name: str
    type: str
    is_const: bool
    is_local: bool

    @property
    def is_pointer(self) -> bool:
        return self.type.endswith("*")

    def __str__(self) -> str:
        return f"kernel '{self.kernel}' takes {self.type} {self.name}"


def arguments_of(kernel: cl.Kernel, inputs: ArmInputs, output: Array) -> list[Any]:
    """For each parameter, an array's name, OUTPUT, a typed number, or None for a null pointer."""
    parameters = [_parameter(kernel, index) for index in range(kernel.num_args)]
    for parameter in (parameter for parameter in parameters if parameter.is_local):
        raise WorkloadError(f"{parameter} in local memory. Declare that array inside the kernel")
    unknown = [parameter for parameter in parameters if parameter.name not in inputs.values]
    writable = [each for each in unknown if each.is_pointer and not each.is_const]
    result = max(reversed(writable), key=lambda each: each.name == OUTPUT, default=None)
    for parameter in (parameter for parameter in unknown if parameter is not result):
        kind = np.ndarray if parameter.is_pointer else Real
        fitting = [name for name, value in inputs.values.items() if isinstance(value, kind)]
        raise WorkloadError(
            f"{parameter}, which is no input and no key of the case. "
            + suggest(parameter.name, fitting)
        )

    def argument(parameter: _Parameter) -> Any:
        value = output if parameter is result else inputs.values[parameter.name]
        if not parameter.is_pointer:
            return _number(parameter, value)
        if value is None:
            return None
        _refuse_misreading(parameter, value)
        return OUTPUT if parameter is result else parameter.name

    return [argument(parameter) for parameter in parameters]


def _parameter(kernel: cl.Kernel, index: int) -> _Parameter:
    def info(what: Any) -> Any:
        return kernel.get_arg_info(index, what)

    space, spaces = info(cl.kernel_arg_info.ADDRESS_QUALIFIER), cl.kernel_arg_address_qualifier
    is_const = info(cl.kernel_arg_info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
    return _Parameter(
        kernel=kernel.function_name,
        name=info(cl.kernel_arg_info.NAME),
        type=info(cl.kernel_arg_info.TYPE_NAME).replace("unsigned ", "u"),
        is_const=bool(is_const) or space == spaces.CONSTANT,
        is_local=space == spaces.LOCAL,
    )


def _number(parameter: _Parameter, value: Any) -> Any:
    code = _SCALARS.get(parameter.type)
    if code is None and isinstance(value, np.generic):
        return value  # a typedef, a vector or a struct, which the workload has typed itself
    is_whole = isinstance(value, Integral)
    code = code or ("i4" if is_whole else "f4")
    if not isinstance(value, Real) or (not code.startswith("f") and value % 1):
        raise WorkloadError(
            f"{parameter}, but that input is of type {type(value).__name__}. Change the "
            "parameter's type, or make the input a number that fits it"
        )
    number: Any = value
    if not code.startswith("f") and not np.iinfo(code).min <= number <= np.iinfo(code).max:
        raise WorkloadError(f"{parameter}, which cannot hold {value}. Give it a wider type")
    return np.dtype(code).type(value)


def _refuse_misreading(parameter: _Parameter, value: Any) -> None:
    """NumPy's default is float64, and a kernel would read it as floats without a word.

    Bytes, unsigned words and vectors of integers are how kernels read packed data, so they pass.
    """
    if not isinstance(value, np.ndarray):
        raise WorkloadError(f"{parameter}, but that input is no NumPy array. Take it by value")
    code = _FLOATS.get(re.sub(r"\d*\*", "", parameter.type))
    if parameter.type in ("int*", "long*"):
        code = _SIGNED[parameter.type[:-1]]
    holds_numbers = value.dtype.kind == "f" or value.dtype.name in ("int32", "int64")
    if code is not None and holds_numbers and value.dtype != code:
        raise WorkloadError(
            f"{parameter}, but that array holds {value.dtype}. Make it {np.dtype(code)}, or "
            "change the parameter's type"
        )
