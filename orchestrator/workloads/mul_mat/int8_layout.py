"""The packing and the launches of kernels/mul_mat_int8.cl, whose header describes the layout."""

from math import ceil

import numpy as np

from orchestrator import Launch, Layout, UnsupportedError
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.limits import room_for
from orchestrator.workloads.mul_mat.formats import FORMATS
from orchestrator.workloads.mul_mat.reference import MulMatCase

_GROUP_ROWS = 16
_ALONE = (1, 1, 1)
_FEWEST_ROWS_FOR_TILES = 7
# Enough that no thread waits long for the last, and few enough that each can round x for itself.
_VECTOR_ITEMS_PER_THREAD = 4
_DEFINES = {"ITEM_GROUPS": 4, "ITEM_X_ROWS": 256, "CHUNK_RUNS": 8}
_ROUNDED_WORDS = 10
_X_ROWS_READ_PAST_THE_END = 8


def int8_groups(case: MulMatCase, weights: Array, threads: int) -> Layout:
    if case.type in ("f32", "f16"):
        raise UnsupportedError(f"{case.type} is not quantised. mul_mat_opencl multiplies it")
    groups = ceil(case.n / _GROUP_ROWS)
    packed = {"weights": _pack(case, weights, groups)}
    defines = _DEFINES | {f"TYPE_{case.type.upper()}": 1}
    items = ceil(groups / _DEFINES["ITEM_GROUPS"])
    if case.x_rows < _FEWEST_ROWS_FOR_TILES:
        items = min(items, ceil(_VECTOR_ITEMS_PER_THREAD * threads / case.bs))
        launch = Launch((1 + items, 1, case.bs), _ALONE, kernel="mul_vectors")
        defines |= {"X_ROWS": case.x_rows, "MOST_RUNS": room_for(case.k // 32)}
        return Layout(packed, launches=[launch], defines=defines, arithmetic="int8")
    tiles = (items, ceil(case.x_rows / _DEFINES["ITEM_X_ROWS"]), case.bs)
    launches = [
        Launch((case.x_rows, 1, case.bs), _ALONE, kernel="round_x"),
        Launch(tiles, _ALONE, kernel="mul_tiles"),
    ]
    runs = _DEFINES["CHUNK_RUNS"]
    chunk_rows = case.bs * ceil(case.k / 32 / runs) * case.x_rows + _X_ROWS_READ_PAST_THE_END
    rounded = np.zeros((chunk_rows, runs, _ROUNDED_WORDS), np.uint32)
    return Layout(
        packed, launches=launches, defines=defines, scratch={"rounded": rounded}, arithmetic="int8"
    )


def _pack(case: MulMatCase, weights: Array, groups: int) -> Array:
    """(bs, groups, spans, bytes): as many bytes as ggml's blocks, with sixteen rows interleaved."""
    padded = np.pad(weights, ((0, 0), (0, groups * _GROUP_ROWS - case.n), (0, 0)))
    blocks = padded.reshape(case.bs, groups, _GROUP_ROWS, -1, FORMATS[case.type].block_bytes)
    if case.type == "q4_K":
        units, words = blocks[..., :4], blocks[..., 4:]
        words[..., 12:] = _runs_apart(words[..., 12:])
    else:
        units, words = blocks[..., :2], blocks[..., 2:]
        if case.type == "q8_0":
            words ^= 128
    return np.concatenate([_interleave(units, np.uint16), _interleave(words, np.uint32)], axis=-1)


def _interleave(part: Array, unit: type[np.unsignedinteger]) -> Array:
    """From (bs, groups, row, span, bytes) to each span's units, the rows' side by side."""
    by_unit = np.ascontiguousarray(np.moveaxis(np.ascontiguousarray(part).view(unit), 2, -1))
    return by_unit.view(np.uint8).reshape(*by_unit.shape[:3], -1)


def _runs_apart(nibbles: Array) -> Array:
    """q4_K puts two runs in 32 bytes. Here each has 16 of its own, in q4_0's order."""
    first, second = np.moveaxis(nibbles.reshape(-1, 2, 16), 1, 0)
    runs = np.stack([first & 15 | second << 4, first >> 4 | second & 240], axis=1)
    return runs.reshape(nibbles.shape)
