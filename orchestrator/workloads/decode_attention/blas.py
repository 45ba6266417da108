"""The peer: NumPy on a float32 copy of the live tokens, since its float16 has no BLAS."""

import numpy as np

from orchestrator import Layout
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.decode_attention.reference import AttentionCase


def float32_cache(case: AttentionCase, keys: Array, values: Array) -> Layout:
    shape = (case.kv_heads, case.group, case.live_tokens)
    return Layout(
        {
            "keys": keys[:, case.live].astype(np.float32),
            "values": values[:, case.live].astype(np.float32),
        },
        scratch={"scores": np.empty(shape, np.float32), "weights": np.empty(shape, np.float32)},
    )


def score(query: Array, keys: Array, scores: Array) -> None:
    np.matmul(query * query.shape[-1] ** -0.5, keys.transpose(0, 2, 1), out=scores)


def softmax(scores: Array, weights: Array) -> None:
    np.subtract(scores, scores.max(axis=2, keepdims=True), out=weights)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=2, keepdims=True)


def value(weights: Array, values: Array, output: Array) -> None:
    np.matmul(weights, values, out=output)
