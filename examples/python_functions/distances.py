"""Three ways to the squared distances between two sets of points."""

import numpy as np

from orchestrator import Problem


def problem(rng, points: int, dimensions: int = 64):
    a, b = rng.standard_normal((2, points, dimensions), np.float32)
    return Problem({"a": a, "b": b}, broadcast(a.astype(np.float64), b))


def broadcast(a, b):
    return np.square(a[:, None] - b).sum(axis=2)


def in_chunks(a, b, output, chunk):
    for start in range(0, len(a), chunk):
        output[start : start + chunk] = broadcast(a[start : start + chunk], b)


def by_product(a, b):
    return np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
