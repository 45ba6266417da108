"""The case, its random inputs and the float64 reference: softmax(q · Kᵀ / √d) · V."""

from dataclasses import dataclass

import numpy as np

from orchestrator import Problem
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.limits import refuse_beyond_limits

# Scores then have a spread of about 2: some tokens stand out, and none takes all the weight.
_QUERY_SIZE = 3.5


@dataclass(frozen=True, kw_only=True)
class AttentionCase:
    tokens: int
    """In the cache so far."""
    cache_capacity: int = 0
    """0 for a full cache."""
    window: int = 0
    """How many of the latest tokens are attended to; 0 for all."""
    query_heads: int = 32
    kv_heads: int = 8
    head_dimension: int = 128

    def __post_init__(self) -> None:
        cache_size = self.kv_heads * self.slots * self.head_dimension
        refuse_beyond_limits(
            {
                "tokens": (self.tokens, 2**20),
                "query_heads": (self.query_heads, 256),
                "kv_heads": (self.kv_heads, 256),
                "head_dimension": (self.head_dimension, 1024),
                "kv_heads × cache_capacity × head_dimension": (cache_size, 2**28),
            }
        )
        for is_met, demand in (
            (self.slots >= self.tokens, "cache_capacity must be 0, or at least tokens."),
            (self.window >= 0, "window must be 0, for none, or a number of tokens."),
            (self.query_heads % self.kv_heads == 0, "query_heads must be a multiple of kv_heads."),
            (self.head_dimension % 8 == 0, "head_dimension must be a multiple of 8."),
        ):
            if not is_met:
                raise ValueError(demand)

    @property
    def slots(self) -> int:
        return self.cache_capacity or self.tokens

    @property
    def live_tokens(self) -> int:
        return min(self.tokens, self.window or self.tokens)

    @property
    def live(self) -> slice:
        return slice(self.tokens - self.live_tokens, self.tokens)

    @property
    def group(self) -> int:
        """The query heads that share one head of the cache."""
        return self.query_heads // self.kv_heads

    @property
    def live_elements(self) -> int:
        """Of keys and values together."""
        return 2 * self.kv_heads * self.live_tokens * self.head_dimension


def problem(rng: np.random.Generator, case: AttentionCase) -> Problem:
    def cache() -> Array:
        """NaN in every slot that must not be read."""
        heads = np.full((case.kv_heads, case.slots, case.head_dimension), np.nan, np.float16)
        for head in heads:
            head[case.live] = rng.random(head[case.live].shape, np.float32) * 2 - 1
        return heads

    shape = (case.kv_heads, case.group, case.head_dimension)
    query = _QUERY_SIZE * rng.standard_normal(shape, np.float32)
    keys, values = cache(), cache()

    expected, opposite = np.empty(shape), np.empty(shape)
    for head in range(case.kv_heads):
        scores = query[head] @ keys[head, case.live].astype(np.float64).T
        exact_values = values[head, case.live].astype(np.float64)
        for result, own in ((expected, scores), (opposite, -scores)):
            weights = np.exp((own - own.max(axis=1, keepdims=True)) / case.head_dimension**0.5)
            result[head] = weights / weights.sum(axis=1, keepdims=True) @ exact_values
    return Problem(
        {
            "query": query,
            "keys": keys,
            "values": values,
            "slots": case.slots,
            "first_token": case.live.start,
            "live_tokens": case.live_tokens,
        },
        expected,
        flops=2 * case.group * case.live_elements,
        warm=["query"],
        variants=[({"query": -query}, opposite)],
    )
