"""The case, its random inputs and the float64 reference: y = x · dequantise(W)ᵀ."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from orchestrator import Problem, UnsupportedError
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.limits import refuse_beyond_limits
from orchestrator.workloads.mul_mat.formats import FORMATS

_WEIGHTS_PER_SLAB = 2**19
_WEIGHTS_PER_PRODUCT = 2**22


@dataclass(frozen=True, kw_only=True)
class MulMatCase:
    type: Literal["f32", "f16", "q8_0", "q4_0", "q4_K"] = "f32"
    m: int = 1
    n: int
    k: int
    bs: int = 1
    """How many weight matrices there are."""
    nr: int = 1
    """How many activation matrices each of them multiplies."""

    def __post_init__(self) -> None:
        refuse_beyond_limits(
            {
                "m": (self.m, 2**14),
                "n": (self.n, 2**19),
                "k": (self.k, 2**18),
                "bs": (self.bs, 4096),
                "nr": (self.nr, 4096),
                "bs × n × k": (self.bs * self.n * self.k, 2**30),
                "bs × nr × m × n": (self.bs * self.x_rows * self.n, 2**28),
                "bs × nr × m × k": (self.bs * self.x_rows * self.k, 2**28),
            }
        )

    @property
    def x_rows(self) -> int:
        """Those that meet one weight matrix, which lie together in memory."""
        return self.nr * self.m


def row_slabs(rows: int, k: int, weights_per_slab: int = _WEIGHTS_PER_SLAB) -> list[slice]:
    """A few rows at a time, so that the temporaries stay in cache."""
    step = max(1, weights_per_slab // k)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def problem(rng: np.random.Generator, case: MulMatCase, threads: int) -> Problem:
    format_ = FORMATS[case.type]
    if case.k % format_.block_weights:
        raise UnsupportedError(
            f"{case.type} needs k to be a multiple of {format_.block_weights}, as in ggml"
        )
    x = rng.standard_normal((case.bs, case.x_rows, case.k), np.float32)
    weights = _random_weights(rng, case, threads)

    expected = np.empty((case.bs, case.x_rows, case.n))
    for index in range(case.bs):
        exact_x = x[index].astype(np.float64)
        for rows in row_slabs(case.n, case.k, _WEIGHTS_PER_PRODUCT):
            slab = format_.dequantise(weights[index, rows]).astype(np.float64)
            expected[index, :, rows] = exact_x @ slab.T
    return Problem(
        {"x": x, "weights": weights, "x_rows": case.x_rows},
        expected,
        flops=2 * case.m * case.n * case.k * case.bs * case.nr,
        warm=["x"],
        variants=[({"x": -x}, -expected)],
        typical_size=float(np.linalg.norm(x, axis=2).max()) / 2,
    )


def _random_weights(rng: np.random.Generator, case: MulMatCase, threads: int) -> Array:
    """(bs, n, bytes of a row). Each slab has its own generator, so `threads` changes nothing."""
    from joblib import Parallel, delayed

    format_ = FORMATS[case.type]
    weights = np.empty((case.bs * case.n, format_.row_bytes(case.k)), np.uint8)

    def fill(rows: slice, generator: np.random.Generator) -> None:
        values = generator.random((rows.stop - rows.start, case.k), np.float32) * 2 - 1
        # Neighbouring groups differ in size, or a kernel that mixed up their scales would pass.
        sizes = generator.uniform(0.25, 1.25, (len(values), case.k // 32 + 1)).astype(np.float32)
        weights[rows] = format_.quantise(values * sizes.repeat(32, axis=1)[:, : case.k])

    slabs = row_slabs(len(weights), case.k)
    # Threads end with the call; a pool of processes would still be there while arms are timed.
    Parallel(threads, require="sharedmem")(map(delayed(fill), slabs, rng.spawn(len(slabs))))
    return weights.reshape(case.bs, case.n, -1)
