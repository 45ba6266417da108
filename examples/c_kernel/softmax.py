"""The softmax of each row, in place, and each row's log-sum-exp beside it."""

import numpy as np

from orchestrator import Problem


def problem(rng, rows: int, columns: int):
    x = rng.standard_normal((rows, columns), np.float32)
    powers = np.exp(x, dtype=np.float64)
    sums = powers.sum(axis=1)
    expected = {"x": powers / sums[:, None], "log_sums": np.log(sums)}
    return Problem({"x": x}, expected, tolerance={"log_sums": 1e-5})
