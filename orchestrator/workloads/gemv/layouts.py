"""How the weights reach an OpenCL kernel. Each kernel's header describes its layout."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from orchestrator import Launch, Layout
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.gemv.reference import GemvCase, unpack_nibbles
from orchestrator.workloads.limits import room_for

_TILE_ROWS, _CPU_GROUP_ROWS = 64, 16
# Enough that no thread waits long for the last, and few enough that each can round x for itself.
_ITEMS_PER_THREAD = 8
_GROUP_LANES, _GROUP_ROWS = 64, 4


def rows(case: GemvCase) -> Layout:
    """MatMulNBits' own arrays, and a work-item per output."""
    return Layout(launches=[Launch((case.n, case.m))], defines=_defines(case))


def row_groups(case: GemvCase) -> Layout:
    """MatMulNBits' own arrays, and a work-group per few rows."""
    lanes = math.ceil(case.n / _GROUP_ROWS) * _GROUP_LANES
    return Layout(
        launches=[Launch((lanes, case.m), (_GROUP_LANES, 1))],
        defines=_defines(case) | {"LANES": _GROUP_LANES, "ROWS": _GROUP_ROWS},
    )


def _for_cpus(
    arrange: Callable[[Array], Array], arithmetic: Literal["float32", "int8"]
) -> Callable[..., Layout]:
    """Users' copies of the kernels of 0.1.0 name the same layouts, and read tiles of 64 rows."""

    def layout(
        case: GemvCase,
        weights: Array,
        scales: Array,
        zero_points: Array | None,
        threads: int,
        kernel_source: str = "",
    ) -> Layout:
        if "MOST_BLOCKS" in kernel_source:  # as in gemv_bytes.cl and its copies
            return _groups(case, weights, scales, zero_points, threads)
        return replace(_tiles(case, arrange, weights, scales, zero_points), arithmetic=arithmetic)

    return layout


def _groups(
    case: GemvCase, weights: Array, scales: Array, zero_points: Array | None, threads: int
) -> Layout:
    """As gemv_bytes.cl describes."""
    count = math.ceil(case.n / _CPU_GROUP_ROWS)

    def rows_last(array: Array) -> Array:
        padding = [(0, count * _CPU_GROUP_ROWS - case.n)] + [(0, 0)] * (array.ndim - 1)
        grouped = np.pad(array, padding).reshape(count, _CPU_GROUP_ROWS, case.blocks, -1)
        return np.ascontiguousarray(np.moveaxis(grouped, 1, -1)).reshape(count, case.blocks, -1)

    parts = [rows_last(weights.view(np.uint32)).view(np.uint8), rows_last(scales).view(np.uint8)]
    if zero_points is not None:
        nibbles = rows_last(unpack_nibbles(zero_points)[:, : case.blocks])
        parts.append(nibbles[..., 0::2] | nibbles[..., 1::2] << 4)
    items = min(count, math.ceil(_ITEMS_PER_THREAD * threads / case.m))
    return Layout(
        {"weights": np.concatenate(parts, axis=-1)},
        launches=[Launch((1 + items, case.m), (1, 1))],
        defines=_defines(case) | {"MOST_BLOCKS": room_for(case.blocks)},
        arithmetic="int8",
    )


def _defines(case: GemvCase) -> dict[str, int]:
    return {"SYMMETRIC": int(case.symmetric), "FLOAT16": int(case.dtype == "float16")}


def _tiles(
    case: GemvCase,
    arrange: Callable[[Array], Array],
    weights: Array,
    scales: Array,
    zero_points: Array | None,
) -> Layout:
    def pack(tile: int) -> Array:
        """(blocks, bytes): each block's nibbles, its scales and its zero points."""
        parts = [
            arrange(_tile_rows(weights, tile)).reshape(case.blocks, -1),
            np.ascontiguousarray(_tile_rows(scales, tile).T).view(np.uint8),
        ]
        if zero_points is not None:
            parts.append(_columns(_tile_rows(zero_points, tile))[: case.blocks])
        return np.concatenate(parts, axis=1)

    packed = np.stack([pack(tile) for tile in range(math.ceil(case.n / _TILE_ROWS))])
    launch = Launch((len(packed), case.m), (1, 1))
    return Layout({"weights": packed}, launches=[launch], defines=_defines(case))


def _tile_rows(array: Array, tile: int) -> Array:
    part = array[tile * _TILE_ROWS : (tile + 1) * _TILE_ROWS]
    part = part.reshape(len(part), -1)
    return np.pad(part, ((0, _TILE_ROWS - len(part)), (0, 0)))


def _columns(packed_rows: Array) -> Array:
    """(columns, 32): eight words a column, with row 8j + w in nibble j of word w."""
    nibbles = unpack_nibbles(packed_rows).reshape(4, 2, 8, -1)  # byte, half, word, column
    pairs: Array = nibbles[:, 0] | nibbles[:, 1] << 4
    return pairs.transpose(2, 1, 0).reshape(-1, 32)


def _words(packed_rows: Array) -> Array:
    """MatMulNBits' own 32-bit words, by block, group of eight rows, word of the block and row."""
    words = packed_rows.view(np.uint32).reshape(8, 8, -1, 4)  # group, row, block, word
    return np.ascontiguousarray(words.transpose(2, 0, 3, 1)).view(np.uint8)


tiles, int8_tiles = _for_cpus(_columns, "float32"), _for_cpus(_words, "int8")
