"""The case, its random inputs and the float64 reference: y = x · dequantise(W)ᵀ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from orchestrator import Problem
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.limits import refuse_beyond_limits

BLOCK = 32
SYMMETRIC_ZERO_POINT = 8
_WEIGHTS_PER_SLAB = 2**18


@dataclass(frozen=True, kw_only=True)
class GemvCase:
    m: int = 1
    n: int
    k: int
    symmetric: bool = True
    dtype: Literal["float32", "float16"] = "float32"

    def __post_init__(self) -> None:
        refuse_beyond_limits(
            {
                "m": (self.m, 4096),
                "n": (self.n, 2**18),
                "k": (self.k, 2**18),
                "n × k": (self.n * self.k, 2**30),
                "m × n": (self.m * self.n, 2**26),
                "m × k": (self.m * self.k, 2**26),
            }
        )

    @property
    def blocks(self) -> int:
        """In one row of weights. The last is padded where k is no multiple of 32."""
        return math.ceil(self.k / BLOCK)


def unpack_nibbles(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    pairs = packed.astype("<u2")
    pairs |= pairs << 4
    pairs &= 0x0F0F
    return pairs.view(np.uint8)


def dequantised_slabs(
    case: GemvCase,
    weights: Array,
    scales: Array,
    zero_points: Array | None,
    dtype: type[np.floating],
) -> Iterator[tuple[slice, Array]]:
    """The weight matrix, a few rows at a time so that the temporaries stay in cache."""
    step = max(1, _WEIGHTS_PER_SLAB // case.k)
    for rows in (slice(start, start + step) for start in range(0, case.n, step)):
        slab = unpack_nibbles(weights[rows]).astype(dtype)
        if zero_points is None:
            slab -= SYMMETRIC_ZERO_POINT
        else:
            slab -= unpack_nibbles(zero_points[rows])[:, : case.blocks, None].astype(dtype)
        slab *= scales[rows, :, None].astype(dtype)
        yield rows, slab.reshape(len(slab), -1)[:, : case.k]


def problem(rng: np.random.Generator, case: GemvCase) -> Problem:
    def random_bytes(*shape: int) -> NDArray[np.uint8]:
        return rng.integers(0, 256, shape, dtype=np.uint8)

    x = rng.standard_normal((case.m, case.k)).astype(case.dtype)
    weights = random_bytes(case.n, case.blocks, BLOCK // 2)  # the low nibble comes first
    scales = rng.uniform(0.005, 0.02, (case.n, case.blocks)).astype(case.dtype)
    zero_points = None if case.symmetric else random_bytes(case.n, (case.blocks + 1) // 2)

    exact_x = x.astype(np.float64)
    expected = np.empty((case.m, case.n))
    for rows, slab in dequantised_slabs(case, weights, scales, zero_points, np.float64):
        expected[:, rows] = exact_x @ slab.T
    # A nibble minus its zero point is about 5 in size.
    typical_weight = 5 * float(scales.mean(dtype=np.float64))
    return Problem(
        {"x": x, "weights": weights, "scales": scales, "zero_points": zero_points},
        expected,
        flops=2 * case.m * case.n * case.k,
        warm=["x"],
        variants=[({"x": -x}, -expected)],
        output_dtype=case.dtype,
        typical_size=typical_weight * float(np.linalg.norm(exact_x, axis=1).max()),
    )
