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
    apply: Callable[[Library, int, Mapping[str, int]], list[int]]
    """From a context and the tensors to the nodes. The last is the output, in float32."""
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
        lambda ggml, context, own: [ggml.mul_mat(context, own["weights"], own["x"])],
        "float32" if type_ in ("f32", "f16") else "int8",
    )


def decode_attention(values: Mapping[str, Any]) -> Operation:
    """As llama.cpp does it with flash attention or without. Only live tokens, so with no mask."""
    live = slice(values["first_token"], values["first_token"] + values["live_tokens"])
    dimension = values["head_dimension"]
    scale, keys = dimension**-0.5, {"keys": _tensor("f16", values["keys"][:, live])}
    query = {"query": _tensor("f32", values["query"].reshape(-1, 1, dimension))}

    def in_one(ggml: Library, context: int, own: Mapping[str, int]) -> list[int]:
        inputs = own["query"], own["keys"], own["values"]
        return [ggml.flash_attn_ext(context, *inputs, None, scale, 0, 0)]

    def in_three(ggml: Library, context: int, own: Mapping[str, int]) -> list[int]:
        scores = ggml.mul_mat(context, own["keys"], own["query"])
        weights = ggml.soft_max_ext(context, scores, None, scale, 0)
        return [scores, weights, ggml.mul_mat(context, own["columns"], weights)]

    if "columns" in values:
        return Operation(keys | {"columns": _tensor("f16", values["columns"])}, query, in_three)
    return Operation(keys | {"values": _tensor("f16", values["values"][:, live])}, query, in_one)


def transposed_values(values: Array, first_token: int, live_tokens: int) -> dict[str, Array]:
    """The layout of llama.cpp's cache without flash attention."""
    return {"columns": values[:, first_token : first_token + live_tokens].transpose(0, 2, 1).copy()}


def reading(size: int) -> Operation:
    """Reads this many bytes."""
    rows = np.ones((1, max(1, size // 4096), 1024), np.float32)
    sizes = {"k": 1024, "n": rows.shape[1], "bs": 1}
    return mul_mat({"type": "f32", "weights": rows, "x": rows[:, :1], **sizes})


OPERATIONS = {"mul_mat": mul_mat, "decode_attention": decode_attention}
