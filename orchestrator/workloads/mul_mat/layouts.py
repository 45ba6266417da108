"""The launches of the OpenCL kernels, which read ggml's blocks as they are."""

from math import ceil

import numpy as np

from orchestrator import Launch, Layout
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.mul_mat.reference import MulMatCase

# With fewer rows of x, most of a tile would be padding.
_FEWEST_ROWS_FOR_TILES = 5
_ALONE = (1, 1, 1)
_CPU = {"VECTOR_ROWS": 4, "TILE_ROWS": 96, "TILE_PANELS": 32}
_PANEL_ROWS = 16
_COLUMNS_PER_ROUNDING = 1024
_GPU = {"LANES": 64, "TILE": 64}


def cpu_blocks(case: MulMatCase) -> Layout:
    launches, scratch = _tiles(case) if case.x_rows >= _FEWEST_ROWS_FOR_TILES else _vectors(case)
    return Layout(
        launches=launches,
        scratch=scratch,
        defines=_CPU | _type_define(case),
        # Products of 16-bit integers have no ceiling of their own, and can pass that of floats.
        arithmetic="int8" if "rounded" in scratch else "float32",
    )


def _vectors(case: MulMatCase) -> tuple[list[Launch], dict[str, Array]]:
    items = (ceil(case.n / _CPU["VECTOR_ROWS"]), 1, case.bs)
    multiply = Launch(items, _ALONE, kernel="mul_vectors")
    if case.type in ("f32", "f16"):
        return [multiply], {}
    vectors = case.bs * case.x_rows
    rounding = Launch((ceil(case.k / _COLUMNS_PER_ROUNDING), vectors), (1, 1), kernel="round_x")
    return [rounding, multiply], {"rounded": np.empty((vectors, case.k), np.int32)}


def _tiles(case: MulMatCase) -> tuple[list[Launch], dict[str, Array]]:
    panels = ceil(case.x_rows / _PANEL_ROWS)
    tiles = (ceil(case.n / _CPU["TILE_ROWS"]), ceil(panels / _CPU["TILE_PANELS"]), case.bs)
    launches = [
        Launch((panels, 1, case.bs), _ALONE, kernel="transpose_x"),
        Launch(tiles, _ALONE, kernel="mul_tiles"),
    ]
    return launches, {"panels": np.empty((case.bs, panels, case.k, _PANEL_ROWS), np.float32)}


def _type_define(case: MulMatCase) -> dict[str, int]:
    return {f"TYPE_{case.type.upper()}": 1}


def gpu_blocks(case: MulMatCase) -> Layout:
    lanes, tile = _GPU["LANES"], _GPU["TILE"]
    if case.x_rows < _FEWEST_ROWS_FOR_TILES:
        launch = Launch((case.n * lanes, case.x_rows, case.bs), (lanes, 1, 1), kernel="mul_vectors")
    else:
        side = tile // 4
        items = (ceil(case.n / tile) * side, ceil(case.x_rows / tile) * side, case.bs)
        launch = Launch(items, (side, side, 1), kernel="mul_tiles")
    return Layout(launches=[launch], defines=_GPU | _type_define(case))
