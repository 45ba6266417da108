"""ggml's weight formats, byte for byte. kernels/ggml_blocks.cl describes each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orchestrator.workloads.arrays import Array


@dataclass(frozen=True)
class Format:
    block_weights: int
    block_bytes: int
    encode: Callable[[Array], Array]
    """From (blocks, block_weights) floats to (blocks, block_bytes) bytes."""
    decode: Callable[[Array], Array]

    def row_bytes(self, k: int) -> int:
        return k // self.block_weights * self.block_bytes

    def quantise(self, rows: Array) -> Array:
        return self.encode(rows.reshape(-1, self.block_weights)).reshape(len(rows), -1)

    def dequantise(self, rows: Array) -> Array:
        return self.decode(rows.reshape(-1, self.block_bytes)).reshape(len(rows), -1)


def _to_halves(values: Array) -> Array:
    return values.astype("<f2").view(np.uint8)


def _from_halves(raw: Array) -> Array:
    return raw.view("<f2").astype(np.float32)


def _steps(values: Array, step: Array, least: int, most: int) -> Array:
    """The nearest whole number of steps; none where the step is zero."""
    inverse = np.divide(1, step, out=np.zeros_like(step), where=step != 0)
    steps: Array = np.rint(values * inverse).clip(least, most).astype(np.int8)
    return steps


def _encode_q8_0(blocks: Array) -> Array:
    scale = np.abs(blocks).max(axis=1, keepdims=True) / 127
    return np.hstack([_to_halves(scale), _steps(blocks, scale, -127, 127).view(np.uint8)])


def _decode_q8_0(raw: Array) -> Array:
    weights: Array = _from_halves(raw[:, :2]) * raw[:, 2:].view(np.int8)
    return weights


def _encode_q4_0(blocks: Array) -> Array:
    """The weight of largest size becomes -8, the one level that has no opposite."""
    scale = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), 1) / -8
    nibbles = (_steps(blocks, scale, -8, 7) + 8).view(np.uint8)
    return np.hstack([_to_halves(scale), nibbles[:, :16] | nibbles[:, 16:] << 4])


def _decode_q4_0(raw: Array) -> Array:
    nibbles = np.hstack([raw[:, 2:] & 15, raw[:, 2:] >> 4]).view(np.int8)
    weights: Array = _from_halves(raw[:, :2]) * (nibbles - 8)
    return weights


def _encode_q4_k(blocks: Array) -> Array:
    """Each group spans its least to its greatest weight; ggml searches for a closer fit."""
    groups = blocks.reshape(-1, 8, 32)
    depths = -np.minimum(groups.min(axis=2), 0)
    steps = (groups.max(axis=2) + depths) / 15
    units = np.stack([steps.max(axis=1), depths.max(axis=1)], axis=1) / 63
    step_unit, depth_unit = np.hsplit(_from_halves(_to_halves(units)), 2)
    scales = _steps(steps, step_unit, 0, 63).view(np.uint8)
    minima = _steps(depths, depth_unit, 0, 63).view(np.uint8)
    raised = groups + (depth_unit * minima)[:, :, None]
    nibbles = _steps(raised, (step_unit * scales)[:, :, None], 0, 15).view(np.uint8)
    return np.hstack(
        [
            _to_halves(units),
            scales[:, :4] | scales[:, 4:] >> 4 << 6,
            minima[:, :4] | minima[:, 4:] >> 4 << 6,
            scales[:, 4:] & 15 | minima[:, 4:] << 4,
            (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).reshape(-1, 128),
        ]
    )


def _decode_q4_k(raw: Array) -> Array:
    step_unit, depth_unit = np.hsplit(_from_halves(raw[:, :4]), 2)
    first, second, shared = raw[:, 4:8], raw[:, 8:12], raw[:, 12:16]
    scales = np.hstack([first & 63, shared & 15 | first >> 6 << 4])
    minima = np.hstack([second & 63, shared >> 4 | second >> 6 << 4])
    pairs = raw[:, 16:].reshape(-1, 4, 32)
    nibbles = np.stack([pairs & 15, pairs >> 4], axis=2).reshape(-1, 8, 32)
    weights: Array = (step_unit * scales)[:, :, None] * nibbles - (depth_unit * minima)[:, :, None]
    return weights


FORMATS = {
    "f32": Format(1, 4, lambda values: values.view(np.uint8), lambda raw: raw.view("<f4")),
    "f16": Format(1, 2, _to_halves, _from_halves),
    "q8_0": Format(32, 34, _encode_q8_0, _decode_q8_0),
    "q4_0": Format(32, 18, _encode_q4_0, _decode_q4_0),
    "q4_K": Format(256, 144, _encode_q4_k, _decode_q4_k),
}
