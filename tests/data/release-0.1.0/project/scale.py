import numpy as np

from orchestrator import Launch, Layout, Problem, UnsupportedError


def problem(rng, size: int):
    x = rng.standard_normal(size, np.float32)
    return Problem({"x": x, "gain": 1.5}, 1.5 * x.astype(np.float64), flops=size)


def multiplied(x, gain):
    return x * np.float32(gain)


def in_chunks(x, gain, output, chunk):
    for start in range(0, x.size, chunk):
        output[start : start + chunk] = x[start : start + chunk] * gain


def refusing(x):
    raise UnsupportedError("it needs a GPU")


def one_stage(size):
    return Layout(launches=[Launch([size], stage="scale")])


def copied(x):
    return {"x": x.copy()}


def wait():
    pass
