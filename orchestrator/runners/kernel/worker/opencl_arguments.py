"""The parameters of an OpenCL kernel."""

import re
from typing import Any

import pyopencl as cl

from orchestrator.runners.kernel.worker.arguments import Parameter
from orchestrator.workloads.functions import WorkloadError

_FLOATS = {"half": "f2", "float": "f4", "double": "f8"}
_SIGNED = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_SCALARS = _FLOATS | _SIGNED | {f"u{name}": f"u{code[1]}" for name, code in _SIGNED.items()}


def parameters_of(kernel: cl.Kernel) -> list[Parameter]:
    return [_parameter(kernel, index) for index in range(kernel.num_args)]


def _parameter(kernel: cl.Kernel, index: int) -> Parameter:
    def info(what: Any) -> Any:
        return kernel.get_arg_info(index, what)

    space, spaces = info(cl.kernel_arg_info.ADDRESS_QUALIFIER), cl.kernel_arg_address_qualifier
    is_const = info(cl.kernel_arg_info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
    spelt = info(cl.kernel_arg_info.TYPE_NAME).replace("unsigned ", "u")
    parameter = Parameter(
        kernel=kernel.function_name,
        name=info(cl.kernel_arg_info.NAME),
        type=spelt,
        dtype=_SCALARS.get(spelt.removesuffix("*")) or _FLOATS.get(re.sub(r"\d*\*", "", spelt)),
        is_pointer=spelt.endswith("*"),
        is_const=bool(is_const) or space == spaces.CONSTANT,
    )
    if space == spaces.LOCAL:
        raise WorkloadError(f"{parameter} in local memory. Declare that array inside the kernel")
    return parameter
