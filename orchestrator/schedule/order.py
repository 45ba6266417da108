"""The order of the jobs on one case."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.vocabulary import Order


class Slot(NamedTuple):
    block: int
    arm: str


def seeded(seed: int, *purpose: object) -> random.Random:
    """A generator of its own for each purpose, so that no draw depends on what ran before."""
    return random.Random("/".join(map(str, (seed, *purpose))))


def jobs_per_arm(order: Order) -> int:
    """In one block."""
    return 2 if order == "abba" else 1


def interleaved_block(
    order: Order, arms: Sequence[str], block: int, generator: random.Random
) -> list[Slot]:
    """A shuffle of the arms, mirrored for `abba`. Block 0 opens with `arms[0]`, the baseline."""
    kept = 1 if block == 0 else 0
    shuffled = [*arms[:kept], *generator.sample(arms[kept:], len(arms) - kept)]
    if order == "abba":
        shuffled += reversed(shuffled.copy())
    return [Slot(block, arm) for arm in shuffled]


def sequential_blocks(arms: Sequence[str], blocks: range) -> list[Slot]:
    """All of A, then all of B. An arm's nth job counts as block n."""
    return [Slot(block, arm) for arm in arms for block in blocks]
