"""The case, its random inputs and the float64 reference: y = x · dequantise(W)ᵀ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from orchestrator.workloads.interface import Array, Problem

BLOCK = 32
SYMMETRIC_ZERO_POINT = 8
# Float16's is set by the rounding of the output itself.
_TOLERANCE = {"float32": 1e-4, "float16": 5e-3}
_WEIGHTS_PER_SLAB = 2**18


@dataclass(frozen=True, kw_only=True)
class GemvCase:
    m: int = 1
    n: int
    k: int
    symmetric: bool = True
    dtype: Literal["float32", "float16"] = "float32"

    def __post_init__(self) -> None:
        for name, size, limit in (
            ("m", self.m, 4096),
            ("n", self.n, 2**18),
            ("k", self.k, 2**18),
            ("n × k", self.n * self.k, 2**30),
            ("m × n", self.m * self.n, 2**26),
            ("m × k", self.m * self.k, 2**26),
        ):
            if not 1 <= size <= limit:
                raise ValueError(f"{name} must be from 1 to {limit:,}, not {size:,}.")

    @property
    def blocks(self) -> int:
        """In one row of weights. The last is padded where k is no multiple of 32."""
        return math.ceil(self.k / BLOCK)


@dataclass(frozen=True)
class GemvInputs:
    case: GemvCase
    x: Array
    """(m, k)"""
    weights: NDArray[np.uint8]
    """(n, blocks, 16); the low nibble comes first."""
    scales: Array
    """(n, blocks)"""
    zero_points: NDArray[np.uint8] | None
    """(n, ceil(blocks / 2)), packed like the weights; None where symmetric."""

    @property
    def weight_bytes(self) -> int:
        zero_point_bytes = 0 if self.zero_points is None else self.zero_points.nbytes
        return self.weights.nbytes + int(self.scales.nbytes) + zero_point_bytes


def unpack_nibbles(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    pairs = packed.astype("<u2")
    pairs |= pairs << 4
    pairs &= 0x0F0F
    return pairs.view(np.uint8)


def dequantised_slabs(
    inputs: GemvInputs, dtype: type[np.floating]
) -> Iterator[tuple[slice, Array]]:
    """The weight matrix, a few rows at a time so that the temporaries stay in cache."""
    case = inputs.case
    step = max(1, _WEIGHTS_PER_SLAB // case.k)
    for rows in (slice(start, start + step) for start in range(0, case.n, step)):
        slab = unpack_nibbles(inputs.weights[rows]).astype(dtype)
        if inputs.zero_points is None:
            slab -= SYMMETRIC_ZERO_POINT
        else:
            slab -= unpack_nibbles(inputs.zero_points[rows])[:, : case.blocks, None].astype(dtype)
        slab *= inputs.scales[rows, :, None].astype(dtype)
        yield rows, slab.reshape(len(slab), -1)[:, : case.k]


def make_problem(case: GemvCase, generator: np.random.Generator) -> Problem[GemvInputs]:
    def random_bytes(*shape: int) -> NDArray[np.uint8]:
        return generator.integers(0, 256, shape, dtype=np.uint8)

    inputs = GemvInputs(
        case=case,
        x=generator.standard_normal((case.m, case.k)).astype(case.dtype),
        weights=random_bytes(case.n, case.blocks, BLOCK // 2),
        scales=generator.uniform(0.005, 0.02, (case.n, case.blocks)).astype(case.dtype),
        zero_points=None if case.symmetric else random_bytes(case.n, (case.blocks + 1) // 2),
    )
    x = inputs.x.astype(np.float64)
    expected = np.empty((case.m, case.n))
    for rows, slab in dequantised_slabs(inputs, np.float64):
        expected[:, rows] = x @ slab.T
    # A nibble minus its zero point is about 5 in size.
    typical_weight = 5 * float(inputs.scales.mean(dtype=np.float64))
    return Problem(
        inputs=inputs,
        flops=2 * case.m * case.n * case.k,
        expected=expected,
        output_dtype=case.dtype,
        typical_size=typical_weight * float(np.linalg.norm(x, axis=1).max()),
        tolerance=_TOLERANCE[case.dtype],
    )
