"""How the weights reach an OpenCL kernel. Each kernel's header describes its layout."""

import math

import numpy as np
from numpy.typing import NDArray

from orchestrator.workloads.gemv.problem import GemvCase, GemvInputs, unpack_nibbles
from orchestrator.workloads.interface import Array, Launch, Output, Weights

_TILE_ROWS = 64


def rows(inputs: GemvInputs) -> Launch:
    """MatMulNBits' own arrays, and a work-item per output."""
    case = inputs.case
    return Launch(
        arguments=[
            inputs.x,
            Weights(inputs.weights),
            Weights(inputs.scales),
            None if inputs.zero_points is None else Weights(inputs.zero_points),
            Output(),
            np.int32(case.n),
            np.int32(case.k),
        ],
        global_size=(case.n, case.m),
        local_size=None,
        defines=_defines(case),
    )


def tiles(inputs: GemvInputs) -> Launch:
    """One stream of bytes per 64 rows, and a work-item per stream."""
    case = inputs.case
    count = math.ceil(case.n / _TILE_ROWS)
    packed = np.stack([_pack_tile(inputs, tile) for tile in range(count)])
    return Launch(
        arguments=[inputs.x, Weights(packed), Output(), np.int32(case.n), np.int32(case.k)],
        global_size=(count, case.m),
        local_size=(1, 1),
        defines=_defines(case),
    )


def _defines(case: GemvCase) -> dict[str, int]:
    return {"SYMMETRIC": int(case.symmetric), "FLOAT16": int(case.dtype == "float16")}


def _pack_tile(inputs: GemvInputs, tile: int) -> NDArray[np.uint8]:
    """(blocks, bytes): each block's 32 columns of nibbles, its scales and its zero points."""
    blocks = inputs.case.blocks

    def tile_rows(array: Array) -> Array:
        part = array[tile * _TILE_ROWS : (tile + 1) * _TILE_ROWS]
        part = part.reshape(len(part), -1)
        return np.pad(part, ((0, _TILE_ROWS - len(part)), (0, 0)))

    parts = [
        _columns(tile_rows(inputs.weights)).reshape(blocks, -1),
        np.ascontiguousarray(tile_rows(inputs.scales).T).view(np.uint8),
    ]
    if inputs.zero_points is not None:
        parts.append(_columns(tile_rows(inputs.zero_points))[:blocks])
    return np.concatenate(parts, axis=1)


def _columns(packed_rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(columns, 32): eight words a column, with row 8j + w in nibble j of word w."""
    nibbles = unpack_nibbles(packed_rows).reshape(4, 2, 8, -1)  # byte, half, word, column
    pairs: Array = nibbles[:, 0] | nibbles[:, 1] << 4
    return pairs.transpose(2, 1, 0).reshape(-1, 32)
