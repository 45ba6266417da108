"""Which case gets the next block."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from statistics import median
from typing import Protocol, TypeVar

# Changing case means new inputs and repacked weights, so a case keeps the machine for a while.
BLOCKS_PER_TURN = 5
_FIRST_BLOCKS_RECALLED = 8
_RESERVE_IN_FIRST_BLOCKS = 2


class Contender(Protocol):
    @property
    def block_count(self) -> int: ...
    @property
    def spent_s(self) -> float: ...
    @property
    def is_finished(self) -> bool: ...


C = TypeVar("C", bound=Contender)


def turns(cases: Sequence[C], budget_s: float | None) -> Iterator[C]:
    """Yield a case for each block. The caller runs that block before asking again.

    Every case gets one block before any gets a second. After that, a case waits once it has used
    an equal share of what the first blocks and the finished cases left, so the close races inherit
    the spare time.
    """
    left = (math.inf if budget_s is None else budget_s) - sum(case.spent_s for case in cases)
    unfinished = [case for case in cases if not case.is_finished]
    # Whichever case comes first pays for compiling and for the start of the process.
    first_block_s: dict[int, float] = {}

    def used_s(case: C) -> float:
        return case.spent_s - first_block_s.get(id(case), 0.0)

    for block_limit in count(1, BLOCKS_PER_TURN):
        if not unfinished or left <= 0:
            return
        share = (left + sum(map(used_s, unfinished))) / len(unfinished)
        for case in unfinished:
            while left > 0 and case.block_count < block_limit and not case.is_finished:
                if case.block_count > 0 and used_s(case) > share + 1e-9:
                    break
                left += case.spent_s
                yield case
                left -= case.spent_s
                if case.block_count == 1:
                    first_block_s[id(case)] = case.spent_s
        unfinished = [case for case in unfinished if not case.is_finished]


def long_turns(cases: Sequence[C], budget_s: float | None) -> Iterator[C]:
    """Like `turns`, but a case stays until it has used its whole share.

    For resident arms, whose change of case can cost more than several blocks. A case leaves
    sooner if the others' first blocks might not fit in the budget otherwise.
    """
    left = (math.inf if budget_s is None else budget_s) - sum(case.spent_s for case in cases)
    first_blocks_s: dict[int, float] = {}

    def used_s(case: C) -> float:
        return case.spent_s - first_blocks_s.get(id(case), 0.0)

    def block_of(case: C) -> Iterator[C]:
        nonlocal left
        before_s = case.spent_s
        yield case
        left -= case.spent_s - before_s

    while left > 0 and (waiting := [case for case in cases if not case.is_finished]):
        waiting.sort(key=used_s, reverse=True)  # those that are past their share drop out first
        used_by_waiting_s = sum(map(used_s, waiting))
        unstarted = sum(case.block_count == 0 for case in waiting)
        # Those that have had their turn and want more keep a claim on what others leave later.
        claims, used_by_claimants_s = 0, 0.0
        for index, case in enumerate(waiting):
            if left > 0 and case.block_count == 0:
                yield from block_of(case)
                first_blocks_s[id(case)], unstarted = case.spent_s, unstarted - 1
            firsts_s = [*first_blocks_s.values()][-_FIRST_BLOCKS_RECALLED:] or [0.0]
            reserve_s = unstarted * _RESERVE_IN_FIRST_BLOCKS * max(firsts_s)
            pool_s = left - unstarted * median(firsts_s) + used_by_waiting_s
            ahead = len(waiting) - index
            share = min(pool_s / ahead, (pool_s + used_by_claimants_s) / (ahead + claims))
            used_by_waiting_s -= (before_s := used_s(case))
            while left > reserve_s and used_s(case) <= share + 1e-9 and not case.is_finished:
                yield from block_of(case)
            if before_s <= share and not case.is_finished:
                claims, used_by_claimants_s = claims + 1, used_by_claimants_s + used_s(case)
