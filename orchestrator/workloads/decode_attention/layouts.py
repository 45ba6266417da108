"""The launches of the OpenCL kernels, which read the cache as it is."""

# ruff: noqa: N803  (tuning values keep the names of their macros)

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np

from orchestrator import Launch, Layout, UnsupportedError
from orchestrator.system.instructions import has_sixteen_lanes
from orchestrator.workloads.decode_attention.reference import AttentionCase

_CPU_TOKENS_PER_ITEM = 2048
_GPU_LANES, _GPU_LANES_PER_TOKEN = 64, 16


def cpu_stages(
    case: AttentionCase,
    SCORE_TOKEN_TILE: int = 3,
    VALUE_DIMENSION_TILE: int = 32 if has_sixteen_lanes() else 16,
    VALUE_PARTITIONS: int = 4,
) -> Layout:
    tuning = _tuning(SCORE_TOKEN_TILE, VALUE_DIMENSION_TILE, VALUE_PARTITIONS)
    runs = ceil(case.live_tokens / _CPU_TOKENS_PER_ITEM)
    launches = [
        Launch((runs, case.kv_heads), (1, 1), kernel="score", stage="score"),
        Launch((case.query_heads,), (1,), kernel="softmax", stage="softmax"),
        Launch((VALUE_PARTITIONS, case.kv_heads), (1, 1), kernel="value", stage="value"),
        Launch((case.query_heads,), (1,), kernel="combine", stage="value"),
    ]
    return _layout(case, launches, tuning | {"TOKENS_PER_ITEM": _CPU_TOKENS_PER_ITEM})


def gpu_stages(
    case: AttentionCase,
    SCORE_TOKEN_TILE: int = 2,
    VALUE_DIMENSION_TILE: int = 64,
    VALUE_PARTITIONS: int = 32,
) -> Layout:
    tuning = _tuning(SCORE_TOKEN_TILE, VALUE_DIMENSION_TILE, VALUE_PARTITIONS)
    lanes = _GPU_LANES
    runs = ceil(case.live_tokens / (lanes // _GPU_LANES_PER_TOKEN * SCORE_TOKEN_TILE))
    teams = case.query_heads // _heads_together(case)
    dimension_tiles = ceil(case.head_dimension / VALUE_DIMENSION_TILE)
    value_items = (dimension_tiles * lanes, VALUE_PARTITIONS, teams)
    launches = [
        Launch((runs * lanes, teams), (lanes, 1), kernel="score", stage="score"),
        Launch((case.query_heads * lanes,), (lanes,), kernel="softmax", stage="softmax"),
        Launch(value_items, (lanes, 1, 1), kernel="value", stage="value"),
        Launch((case.query_heads * lanes,), (lanes,), kernel="combine", stage="value"),
    ]
    geometry = {"LANES": lanes, "LANES_PER_TOKEN": _GPU_LANES_PER_TOKEN}
    return _layout(case, launches, tuning | geometry)


def _tuning(token_tile: int, dimension_tile: int, partitions: int) -> dict[str, int]:
    tuning = {}
    for name, value, allowed, in_words in (
        ("SCORE_TOKEN_TILE", token_tile, range(1, 17), "from 1 to 16"),
        ("VALUE_DIMENSION_TILE", dimension_tile, range(8, 129, 8), "a multiple of 8, up to 128"),
        ("VALUE_PARTITIONS", partitions, range(1, 1025), "from 1 to 1024"),
    ):
        if type(value) is not int or value not in allowed:
            raise UnsupportedError(f"{name} must be {in_words}, not {value}")
        tuning[name] = value
    return tuning


def _heads_together(case: AttentionCase) -> int:
    """Query heads that share each load from the cache: as many as the registers hold."""
    return next(heads for heads in (4, 3, 2, 1) if case.group % heads == 0)


def _layout(case: AttentionCase, launches: Sequence[Launch], own: Mapping[str, int]) -> Layout:
    # On a CPU, three heads together take the room of four.
    rows = case.query_heads * 4 // 3 if _heads_together(case) == 3 else case.query_heads
    per_token = (rows, case.live_tokens)
    partial = (case.query_heads, own["VALUE_PARTITIONS"], case.head_dimension)
    shape = {"DIMENSION": case.head_dimension, "GROUP": case.group, "HEADS": _heads_together(case)}
    return Layout(
        launches=launches,
        defines={**own, **shape},
        scratch={
            "scores": np.empty(per_token, np.float32),
            "weights": np.empty(per_token, np.float32),
            "totals": np.empty(case.query_heads, np.float32),
            "partials": np.empty(partial, np.float32),
        },
        bytes_read=2 * case.live_elements,
    )
