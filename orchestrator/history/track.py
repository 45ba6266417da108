"""One series: its readings in order, and what pairs them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby, pairwise
from statistics import fmean

from orchestrator.history.commit_order import CommitOrder
from orchestrator.history.readings import Reading, Reference
from orchestrator.history.result import Axis
from orchestrator.stats.chain import Link, chained
from orchestrator.vocabulary import Verdict

Spot = list[Reading]
"""Those of one point: a run's, or all of one revision."""


@dataclass(frozen=True)
class Track:
    over: Axis
    spots: list[Spot]
    off_the_line: int
    """Points that were left out, as being no commits of its branch."""

    @property
    def latest(self) -> Reading:
        return max((own for spot in self.spots for own in spot), key=lambda own: own.time)

    @cached_property
    def working(self) -> list[int]:
        """The points that have a value. A `place` is an index into this list."""
        return [index for index, spot in enumerate(self.spots) if any(own.value for own in spot)]

    def at(self, place: int) -> Spot:
        return [own for own in self.spots[self.working[place]] if own.value]

    @cached_property
    def logs(self) -> list[float]:
        return [fmean(own.log_speed for own in self.at(p)) for p in range(len(self.working))]

    @cached_property
    def links(self) -> list[tuple[Link, Verdict]]:
        """Within each run, from each revision to the next. A verdict is the run's own."""
        places = {own: place for place in range(len(self.working)) for own in self.at(place)}
        ratios = {(own, other): ratio for own in places for other, ratio in own.over_revisions}
        runs: dict[str, list[Reading]] = {}
        for own in places:
            runs.setdefault(own.run, []).append(own)
        links = []
        for earlier, later in (pair for own in runs.values() for pair in pairwise(own)):
            sign = 1 if (later, earlier) in ratios else -1
            ratio = ratios.get((later, earlier)) or ratios.get((earlier, later))
            if ratio and places[earlier] != places[later]:
                ends = places[earlier], places[later]
                link = Link(*ends, sign * ratio.mean, ratio.variance, ratio.blocks)
                links.append((link, ratio.verdict))
        return links

    @cached_property
    def stretches(self) -> list[dict[int, Reference]]:
        """Neighbours that were compared with one and the same other arm, by place."""
        if self.links:
            return []
        references = {place: self.at(place)[-1].reference for place in range(len(self.working))}
        groups = groupby(references.items(), key=lambda item: item[1] and item[1].identity)
        found = ({place: own for place, own in group if own} for _, group in groups)
        return [stretch for stretch in found if len(stretch) > 1]

    @cached_property
    def paired(self) -> set[int]:
        """The places whose step from the one before is measured by interleaved blocks."""
        chains: dict[int, set[int]] = {}
        for link, _ in self.links:
            one, other = (chains.setdefault(p, {p}) for p in (link.earlier, link.later))
            if one is not other:
                one |= other
                chains |= dict.fromkeys(other, one)
        linked = {place for place, chain in chains.items() if place - 1 in chain}
        return linked | {place for stretch in self.stretches for place in [*stretch][1:]}

    @cached_property
    def levels(self) -> dict[int, float]:
        """Like `logs`, from ratios, for the places that have any."""
        links = [link for link, _ in self.links]
        levels = chained(self.logs, links)
        found = {place: levels[place] for link in links for place in (link.earlier, link.later)}
        for stretch in self.stretches:
            offset = fmean(self.logs[place] - own.log_speedup for place, own in stretch.items())
            found |= {place: own.log_speedup + offset for place, own in stretch.items()}
        return found


def track_of(
    readings: Sequence[Reading], over: Axis | None, last: int, commit_order: CommitOrder
) -> Track:
    """By default over commits, unless most of its points are not distinct commits of one line."""
    by_revision: dict[object, Spot] = {}
    for own in sorted(readings, key=lambda own: own.time):
        by_revision.setdefault((own.commit, own.changes) if own.committed else own, []).append(own)
    spots = list(by_revision.values())
    on_the_line = list(_on_the_line(spots, commit_order))
    commits = len({spot[0].commit for spot in on_the_line})
    if over == "time" or (over is None and (commits < 2 or 2 * len(on_the_line) < len(spots))):
        return Track("time", spots[-last:], 0)

    first_seen: dict[str | None, datetime] = {}
    for spot in on_the_line:
        first_seen.setdefault(spot[0].commit, spot[0].committed or spot[0].time)

    def order(spot: Spot) -> tuple[datetime, int]:
        commit = commit_order.known.get(spot[0].commit or "")
        return (commit.time, commit.depth) if commit else (first_seen[spot[0].commit], 0)

    return Track("commits", sorted(on_the_line, key=order)[-last:], len(spots) - len(on_the_line))


def _on_the_line(spots: list[Spot], commit_order: CommitOrder) -> Iterator[Spot]:
    """A working tree that was measured as a revision is an experiment, and no commit."""
    spots = [own for own in spots if own[0].commit and not (own[0].committed and own[0].changes)]
    aside = commit_order.side_branches(str(spot[0].commit) for spot in spots)
    return (spot for spot in spots if spot[0].commit not in aside)
