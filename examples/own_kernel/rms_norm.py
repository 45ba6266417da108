"""RMS normalisation of each row: the inputs, and the answer that every kernel must give."""

import numpy as np

from orchestrator import Problem


def problem(rng, rows: int, columns: int):
    x = rng.standard_normal((rows, columns), np.float32)
    gain = rng.uniform(0.5, 1.5, columns).astype(np.float32)
    rms = np.sqrt(np.mean(np.square(x, dtype=np.float64), axis=1, keepdims=True))
    return Problem({"x": x, "gain": gain}, x / rms * gain, flops=4 * x.size)
