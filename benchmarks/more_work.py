"""GEMV arms that do 5% more work than they need: rows that are computed, and then left out."""

from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator import Layout
from orchestrator.workloads import gemv
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.gemv.reference import GemvCase


def _longer(rows: Array) -> Array:
    return np.concatenate([rows, rows[: len(rows) // 20]])


def tiles(
    case: GemvCase, weights: Array, scales: Array, threads: int, kernel_source: str
) -> Layout:
    layout = gemv.tiles(case, weights, scales, None, threads, kernel_source)
    return replace(layout, inputs={"weights": _longer(layout.inputs["weights"])})


def dense(case: GemvCase, weights: Array, scales: Array) -> dict[str, Array]:
    return {"matrix": _longer(gemv.dense(case, weights, scales, None)["matrix"])}


def numpy_run(x: Array, matrix: Array, n: int) -> Array:
    return (x @ matrix.T)[:, :n]


def ort_model(case: GemvCase, x: Array, weights: Array, scales: Array) -> Layout:
    weights, scales = _longer(weights), _longer(scales)
    layout = gemv.ort_model(replace(case, n=len(weights)), x, weights, scales, None)
    return replace(layout, inputs={**layout.inputs, "weights": weights, "scales": scales})


def ort_session(
    model: bytes, x: Array, weights: Array, scales: Array, threads: int
) -> dict[str, Any]:
    rows = np.empty((len(x), len(weights)), x.dtype)
    return gemv.ort_session(model, x, weights, scales, None, rows, threads) | {"rows": rows}


def ort_run(session: Any, binding: Any, rows: Array, n: int) -> Array:
    gemv.ort_run(session, binding)
    return rows[:, :n]
