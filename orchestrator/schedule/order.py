"""The order of the jobs on one case."""

import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from orchestrator.vocabulary import Order


class Slot(NamedTuple):
    block: int
    arm: str
    round: int = 0


def seeded(seed: int, *purpose: object) -> random.Random:
    """A generator of its own for each purpose, so that no draw depends on what ran before."""
    return random.Random("/".join(map(str, (seed, *purpose))))


def jobs_per_arm(order: Order) -> int:
    """In one round."""
    return 2 if order == "abba" else 1


def interleaved_block(
    order: Order, rounds: Mapping[str, int], block: int, generator: random.Random
) -> list[Slot]:
    """Each round is a shuffle of its arms, mirrored for `abba`. Block 0 opens with the first arm.

    An arm with fewer rounds than the others is in the first, and in a random choice of the rest.
    """
    most = max(rounds.values())
    members: list[list[str]] = [[] for _ in range(most)]
    for arm, count in rounds.items():
        for number in (0, *generator.sample(range(1, most), count - 1)):
            members[number].append(arm)
    slots: list[Slot] = []
    for number, arms in enumerate(members):
        kept = 1 if block == number == 0 else 0
        shuffled = [*arms[:kept], *generator.sample(arms[kept:], len(arms) - kept)]
        if order == "abba":
            shuffled += reversed(shuffled.copy())
        slots += (Slot(block, arm, number) for arm in shuffled)
    return slots


def sequential_blocks(arms: Sequence[str], blocks: range) -> list[Slot]:
    """All of A, then all of B. An arm's nth job counts as block n."""
    return [Slot(block, arm) for arm in arms for block in blocks]
