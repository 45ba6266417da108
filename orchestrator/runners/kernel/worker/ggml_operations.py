"""The workloads as ggml's operations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from orchestrator.runners.kernel.worker.ggml_library import Library
from orchestrator.workloads.arrays import Array

_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8, "q4_K": 12}


@dataclass(frozen=True)
class Tensor:
    type: int
    sizes: tuple[int, int, int]
    """In ggml's order: the innermost first."""
    data: Array


@dataclass(frozen=True)
class Operation:
    cold: Mapping[str, Tensor]
    """By the name of the input. These are the weights, which may be repacked."""
    warm: Mapping[str, Tensor]
    apply: Callable[[Library, int, Mapping[str, int]], int]
    """From a context and the tensors to the result, which is float32 in the workload's order."""
    arithmetic: Literal["float32", "int8"] = "float32"


def _tensor(type_: str, data: Array) -> Tensor:
    matrices, rows, columns = data.shape
    return Tensor(_TYPES[type_], (columns, rows, matrices), data)


def mul_mat(values: Mapping[str, Any]) -> Operation:
    type_, x = values["type"], values["x"]
    weights = Tensor(_TYPES[type_], (values["k"], values["n"], values["bs"]), values["weights"])
    return Operation(
        {"weights": weights},
        {"x": _tensor("f32", x)},
        lambda ggml, context, own: ggml.mul_mat(context, own["weights"], own["x"]),
        "float32" if type_ in ("f32", "f16") else "int8",
    )


def decode_attention(values: Mapping[str, Any]) -> Operation:
    """On the live tokens alone, so it needs no mask."""
    live = slice(values["first_token"], values["first_token"] + values["live_tokens"])
    dimension = values["head_dimension"]

    def apply(ggml: Library, context: int, own: Mapping[str, int]) -> int:
        inputs = own["query"], own["keys"], own["values"]
        return int(ggml.flash_attn_ext(context, *inputs, None, dimension**-0.5, 0, 0))

    return Operation(
        {name: _tensor("f16", values[name][:, live]) for name in ("keys", "values")},
        {"query": _tensor("f32", values["query"].reshape(-1, 1, dimension))},
        apply,
    )


def reading(size: int) -> Operation:
    """Reads this many bytes."""
    rows = np.ones((1, max(1, size // 4096), 1024), np.float32)
    sizes = {"k": 1024, "n": rows.shape[1], "bs": 1}
    return mul_mat({"type": "f32", "weights": rows, "x": rows[:, :1], **sizes})


OPERATIONS = {"mul_mat": mul_mat, "decode_attention": decode_attention}
