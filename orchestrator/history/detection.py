"""A series' change points: from its paired ratios where it has them, and else from its values."""

import math
from collections.abc import Iterator, Mapping
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from orchestrator.history.readings import Reference
from orchestrator.history.track import Track
from orchestrator.stats.chain import Link, linked_steps
from orchestrator.stats.steps import SHORTEST_LEVEL, Step, level_steps, scatter

FEWEST_POINTS = 2 * SHORTEST_LEVEL
_STANDS_OUT = 5


class Found(NamedTuple):
    step: Step
    is_paired: bool
    reference: Reference | None = None


def can_be_judged(track: Track) -> bool:
    return bool(track.links) or len(track.working) >= FEWEST_POINTS


def steps_of(track: Track, alpha: float, margin: float) -> list[Found]:
    """`alpha` is divided among the tests that it takes."""
    stretches = [stretch for stretch in track.stretches if len(stretch) >= FEWEST_POINTS]
    tested = {p for link, _ in track.links for p in range(link.earlier + 1, link.later + 1)}
    tested |= {p for own in stretches for p in [*own][1:]}
    gaps = set(range(1, len(track.working))) - tested
    alpha /= max(bool(track.links) + len(stretches) + bool(gaps), 1)
    links = [link for link, _ in track.links]
    found = [Found(step, True) for step in linked_steps(links, alpha, most_luck=margin / 2)]
    for stretch in stretches:
        start, reference = next(iter(stretch.items()))
        for step in level_steps([own.log_speedup for own in stretch.values()], alpha):
            span = start + step.span[0], start + step.span[1]
            moved = step._replace(after=start + step.after, at=start + step.at, span=span)
            found.append(Found(moved, True, reference))
    doubtful = list(suspects(track, found))
    for step in level_steps(track.logs, alpha) if gaps or doubtful else ():
        if any(_overlap(step.span, other.step.span) for other in found):
            continue
        near = (own for own in doubtful if _overlap((own.earlier, own.later), step.span))
        if link := next((own for own in near if own.mean * step.size > 0), None):
            ends = link.earlier, link.later  # the values bear out what its own run said
            found.append(Found(Step(*ends, step.size, step.half_width, ends), True))
        elif not gaps.isdisjoint(range(step.after + 1, step.at + 1)):
            found.append(Found(step, False))
    large = (each for each in found if abs(each.step.size) > math.log1p(margin))
    return sorted(large, key=lambda each: each.step.at)


def is_the_references(
    track: Track, found: Found, others: Mapping[str, tuple[Track, list[Found]]]
) -> bool:
    """Whether the ratio moved because the other arm did, though nothing recorded of it changed."""
    if found.reference is None or found.reference.key not in others:
        return False
    step, (theirs, their_steps) = found.step, others[found.reference.key]
    runs = {
        own.run for place in range(step.span[0] + 1, step.span[1] + 1) for own in track.at(place)
    }
    has_moved = any(
        own.run in runs
        for each in their_steps
        for place in range(each.step.span[0] + 1, each.step.span[1] + 1)
        for own in theirs.at(place)
    )
    before = track.logs[: step.after + 1][-SHORTEST_LEVEL:]
    own_step = fmean(track.logs[step.at :][:SHORTEST_LEVEL]) - fmean(before)
    return has_moved and abs(own_step) < abs(own_step - step.size)


def suspects(track: Track, found: list[Found]) -> Iterator[Link]:
    """Those that their own runs called different, but that are not proven among so many."""
    for link, verdict in track.links:
        is_explained = any(_overlap((link.earlier, link.later), each.step.span) for each in found)
        if verdict in ("faster", "slower") and not is_explained:
            yield link


def last_outlier(track: Track, found: list[Found], margin: float) -> float | None:
    """How far the last point is from those before it, if that may be a change too new to prove."""
    count = len(track.working)
    if track.links or count < FEWEST_POINTS:
        return None
    is_paired = set(range(count - FEWEST_POINTS + 1, count)) <= track.paired
    logs = [own.log_speedup for own in track.stretches[-1].values()] if is_paired else track.logs
    distance = logs[-1] - median(logs[-FEWEST_POINTS:-1])
    is_far = abs(distance) > max(_STANDS_OUT * scatter(np.array(logs)), math.log1p(margin))
    is_explained = any(each.step.at > count - FEWEST_POINTS for each in found)
    return distance if is_far and not is_explained else None


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] < other[1] and other[0] < one[1]
