"""Levels and steps along a row of places, from interleaved comparisons of pairs of them.

A link measures the sum of the steps that it spans, whatever the machine's speed was that day. So
links from each commit to the next, from one release to every commit, or any mixture, fit one model.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import spsolve
from scipy.special import ndtr, ndtri

from orchestrator.stats.critical import single_look_t
from orchestrator.stats.steps import LEAST_SCATTER, MOST_STEPS, PLAUSIBLE, Floats, Step, scatter

_LINKS_TO_SEE_LUCK = 8
_WEIGHT_OF_A_LONE_VALUE = 1e-2
_NOTHING_LEFT = 1e-9


class Link(NamedTuple):
    earlier: int
    later: int
    mean: float
    """Of the blocks' log ratios, later over earlier."""
    variance: float
    """Of one block's."""
    blocks: int


def chained(logs: Sequence[float], links: Sequence[Link]) -> list[float]:
    """Levels whose differences are the links'. Each chain lies at the mean of its own `logs`."""
    if not links:
        return list(logs)
    weights = 1 / np.sqrt(_variances(links))
    rows = np.tile(np.arange(len(links)), 2)
    columns = [link.later for link in links] + [link.earlier for link in links]
    entries = np.concatenate([weights, -weights])
    design = coo_array((entries, (rows, columns)), shape=(len(links), len(logs))).tocsr()
    means = weights * np.array([link.mean for link in links])
    normal = design.T @ design + _WEIGHT_OF_A_LONE_VALUE * eye_array(len(logs))
    known = design.T @ means + _WEIGHT_OF_A_LONE_VALUE * np.array(logs)
    return [float(level) for level in spsolve(normal.tocsc(), known)]


def linked_steps(links: Sequence[Link], alpha: float, most_luck: float) -> list[Step]:
    """`most_luck` bounds how far builds that do the same work are taken to differ."""
    links = sorted(links, key=lambda link: link.later)
    if not links:
        return []
    places = np.arange(1, max(link.later for link in links) + 1)
    spans = np.array([(link.earlier < places) & (places <= link.later) for link in links])
    means, variances = np.array([link.mean for link in links]), _variances(links)
    luck = 0.0
    if len(links) >= _LINKS_TO_SEE_LUCK:
        luck = min(max(scatter(means) ** 2 - float(np.median(variances)), 0), most_luck**2)
    design, means = spans / np.sqrt(variances + luck)[:, None], means / np.sqrt(variances + luck)
    blocks = np.array([link.blocks for link in links])
    share = alpha / len({column.tobytes() for column in spans.T if column.any()})
    limits = np.array([_limit(own, int(sum(blocks - 1)), share) for own in blocks @ spans])
    # No run stops because of its builds' luck, so that part needs no allowance for stopping.
    noise = np.where(spans, variances[:, None], variances.min()).max(axis=0)
    limits = np.sqrt((limits**2 * noise + ndtri(share / 2) ** 2 * luck) / (noise + luck))

    def fit(others: list[int]) -> tuple[Floats, Floats]:
        """For a further step at each place: its size in standard errors, and that error."""
        basis = np.linalg.qr(design[:, others])[0]
        left = design - basis @ (basis.T @ design)
        lengths = np.linalg.norm(left, axis=0)
        lengths[lengths < _NOTHING_LEFT * design.max()] = np.inf
        return means @ left / lengths, 1 / lengths

    chosen: list[int] = []
    while len(chosen) < MOST_STEPS:
        scores = np.abs(fit(chosen)[0])
        if not np.any(scores > limits):
            break
        chosen.append(int(np.where(scores > limits, scores, 0).argmax()))
    for place in list(chosen):  # an early choice may have been a compromise between two steps
        chosen.remove(place)
        scores = np.abs(fit(chosen)[0])
        if np.any(scores > limits):
            chosen.append(int(np.where(scores > limits, scores, 0).argmax()))

    steps = []
    for place in sorted(chosen):
        scores, errors = fit([other for other in chosen if other != place])
        alike = places[(spans[:, place] == spans.T).all(axis=1)]
        near = places[(scores**2 >= scores[place] ** 2 - PLAUSIBLE) & (scores * scores[place] > 0)]
        size, half_width = scores[place] * errors[place], limits[place] * errors[place]
        span = int(near[0]) - 1, int(near[-1])
        steps.append(Step(int(alike[0]) - 1, int(alike[-1]), float(size), float(half_width), span))
    return steps


def _variances(links: Sequence[Link]) -> Floats:
    """Of their means. A run stops early when its blocks agree by chance, hence the usual floor."""
    usual = max(float(np.median([link.variance for link in links])), LEAST_SCATTER**2)
    return np.array([max(link.variance, usual) / link.blocks for link in links])


def _limit(blocks: int, freedom: int, alpha: float) -> float:
    """In standard errors. It holds whenever the runs stopped: Robbins's normal mixture."""
    if not blocks:
        return math.inf
    z = math.sqrt((1 + 1 / blocks) * (math.log1p(blocks) - 2 * math.log(alpha)))
    return single_look_t(freedom, 2 * float(ndtr(-z)))
