"""How the weights reach an OpenCL kernel. Each kernel's header describes its layout."""

import math
from collections.abc import Callable

import numpy as np

from orchestrator import Launch, Layout
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.gemv.reference import GemvCase, unpack_nibbles
from orchestrator.workloads.limits import room_for

_TILE_ROWS = 64
# Enough that no thread waits long for the last, and few enough that each can round x for itself.
_ITEMS_PER_THREAD = 4
_MOST_ITEM_TILES = 64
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


def tiles(
    case: GemvCase, weights: Array, scales: Array, zero_points: Array | None, threads: int
) -> Layout:
    """`words` is packed as by `int8_tiles`. `weights` has the same tiles a column at a time.

    A kernel is given only the one that it names.
    """
    arrays = (weights, scales, zero_points)
    return _tiled(
        case, threads, weights=_pack(case, _columns, *arrays), words=_pack(case, _words, *arrays)
    )


def int8_tiles(
    case: GemvCase, weights: Array, scales: Array, zero_points: Array | None, threads: int
) -> Layout:
    """One stream of bytes per 64 rows, where a word holds eight columns of one row."""
    return _tiled(case, threads, weights=_pack(case, _words, weights, scales, zero_points))


def _tiled(case: GemvCase, threads: int, **packed: Array) -> Layout:
    count = math.ceil(case.n / _TILE_ROWS)
    items = max(
        math.ceil(_ITEMS_PER_THREAD * threads / case.m), math.ceil(count / _MOST_ITEM_TILES)
    )
    most_blocks = room_for(case.blocks)
    return Layout(
        {**packed, "item_tiles": math.ceil(count / items)},
        launches=[Launch((count, case.m), (1, 1))],
        defines=_defines(case) | {"MOST_ITEM_TILES": _MOST_ITEM_TILES, "MOST_BLOCKS": most_blocks},
        arithmetic="int8",
    )


def _defines(case: GemvCase) -> dict[str, int]:
    return {"SYMMETRIC": int(case.symmetric), "FLOAT16": int(case.dtype == "float16")}


def _pack(
    case: GemvCase,
    arrange: Callable[[Array], Array],
    weights: Array,
    scales: Array,
    zero_points: Array | None,
) -> Array:
    def pack(tile: int) -> Array:
        """(blocks, bytes): each block's nibbles, its scales and its zero points."""
        parts = [
            arrange(_tile_rows(weights, tile)).reshape(case.blocks, -1),
            np.ascontiguousarray(_tile_rows(scales, tile).T).view(np.uint8),
        ]
        if zero_points is not None:
            parts.append(_columns(_tile_rows(zero_points, tile))[: case.blocks])
        return np.concatenate(parts, axis=1)

    return np.stack([pack(tile) for tile in range(math.ceil(case.n / _TILE_ROWS))])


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
