"""How often `history` finds a 5% step at its commit, and how often it finds one that is not there.

A history has 30 commits. Paired runs replay the recorded timings through the schedule and the
stopping rule. The argument is the number of histories of each kind; unpaired ones, being quick,
get four times as many.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np

from benchmarks.harness import Targets, on_all_cores
from benchmarks.replay import MACHINES, TRACES, Replay, Times, default_rule
from orchestrator.history.commit_order import CommitOrder
from orchestrator.history.readings import Ratio, Reading, Reference
from orchestrator.history.result import Topic
from orchestrator.history.summary import Options, summarise
from orchestrator.stats.critical import anytime_t

COMMITS = 30
STEP = 1.05
_LUCK_OF_A_BUILD = 0.003
_TOPIC = Topic(
    sweep="s", machine="m", case={}, arm="a", label="a",
    metric="seconds", stage=None, unit="s", better="lower",
)  # fmt: skip
Maker = Callable[[Times], Iterator[Reading]]


def reading(run: int, commit: int, value: float, has_rev: bool = False) -> Reading:
    def day(number: int) -> datetime:
        return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(number)

    committed = day(commit) if has_rev else None
    facts = str(run), day(run), {}, str(commit), committed, None
    return Reading("a", _TOPIC, [], "", *facts, "ok", value, None)


class Histories:
    """Each method makes one, from the true time of each commit."""

    def __init__(self, precision: float | None, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._rule = replace(default_rule(), precision=precision)
        self._replays = [Replay(MACHINES[name], self._rule, seed=seed) for name in TRACES]

    def chain(self, times: Times) -> Iterator[Reading]:
        """Each run compares a commit with its parent."""
        return self._pairs(times, lambda commit: commit - 1)

    def star(self, times: Times) -> Iterator[Reading]:
        """Each run compares a commit with the first."""
        return self._pairs(times, lambda _: 0)

    def reference(self, times: Times) -> Iterator[Reading]:
        """Each run compares a commit with another program, which stays as it is."""
        machine = int(self._rng.integers(len(TRACES)))
        for commit, time in enumerate(times):
            own = reading(commit, commit, time * self._speed(machine))
            other = Reference("b", "b", "b", self._ratio(machine, time).mean)
            yield replace(own, reference=other)

    def alone(self, times: Times, spread: float, correlation: float) -> Iterator[Reading]:
        """One run in twenty is disturbed, by up to 30%."""
        level = self._rng.normal(0, spread)
        for commit, time in enumerate(times):
            level = correlation * level + self._rng.normal(0, spread) * (1 - correlation**2) ** 0.5
            spike = 0.3 * self._rng.random() * (self._rng.random() < 0.05)
            yield reading(commit, commit, time * math.exp(level + spike))

    def alone_on_a_shared_machine(self, times: Times) -> Iterator[Reading]:
        machine = int(self._rng.integers(len(TRACES)))
        return (reading(at, at, time * self._speed(machine)) for at, time in enumerate(times))

    def _pairs(self, times: Times, base_of: Callable[[int], int]) -> Iterator[Reading]:
        machine = int(self._rng.integers(len(TRACES)))
        for commit in range(1, len(times)):
            base, speed = base_of(commit), self._speed(machine)
            old, new = (reading(commit, at, times[at] * speed, True) for at in (base, commit))
            new.over_revisions.append((old, self._ratio(machine, times[commit] / times[base])))
            yield from (old, new)

    def _speed(self, machine: int) -> float:
        return float(np.median(MACHINES[TRACES[machine]].timings(self._rng, 100)))

    def _ratio(self, machine: int, slowdown: float) -> Ratio:
        stop = self._replays[machine].compare(slowdown)
        error = stop.log_speedup.half_width / anytime_t(stop.blocks, self._rule.alpha)
        return Ratio(stop.log_speedup.centre, error**2 * stop.blocks, stop.blocks, stop.verdict)


def rates(make: Maker, count: int, seed: int = 0) -> tuple[float, float, float]:
    """The shares with just the right change point, with it in a range or note, and a false one."""
    rng = np.random.default_rng(seed)
    exact = near = false = 0
    for _ in range(count):
        at = int(rng.integers(5, COMMITS - 4))
        flat, stepped = np.exp(rng.normal(0, _LUCK_OF_A_BUILD, (2, COMMITS)))
        stepped[at:] *= STEP
        none, history = (
            summarise(list(make(times)), CommitOrder((), ()), Options())
            for times in (flat, stepped)
        )
        false += bool(none.change_points)
        found = history.change_points
        # `after` and `at` are neighbours, unless a disturbed run between them was left out.
        exact += [int(c.after) < at <= int(c.at) and c.speedup < 1 for c in found] == [True]
        is_suspect = any(re.search(rf" {at} [\d.]+% worse", note.text) for note in history.notes)
        near += is_suspect or any(each.plausible[0] < at <= each.plausible[1] for each in found)
    return exact / count, near / count, false / count


def main(count: int = 200) -> int:
    precise, hasty = Histories(precision=0.01), Histories(precision=None)
    # With whether it holds enough evidence for a step of this size to be placed.
    kinds: dict[str, tuple[Maker, bool]] = {
        "each commit against its parent, plan.precision=0.01": (precise.chain, True),
        "each commit against the first, plan.precision=0.01": (precise.star, True),
        "each commit against another arm, plan.precision=0.01": (precise.reference, True),
        "unpaired, 1% from run to run": (partial(hasty.alone, spread=0.01, correlation=0.3), True),
        "each commit against its parent, stopped at the verdict": (hasty.chain, False),
        "each commit against the first, stopped at the verdict": (hasty.star, False),
        "each commit against another arm, stopped at the verdict": (hasty.reference, False),
        "unpaired, 2% that wander": (partial(hasty.alone, spread=0.02, correlation=0.8), False),
        "unpaired, on the recorded machine": (hasty.alone_on_a_shared_machine, False),
    }
    targets = Targets()
    jobs = [(make, count * (4 if "unpaired" in name else 1)) for name, (make, _) in kinds.items()]
    shares = on_all_cores(lambda job: rates(*job), jobs)
    for (name, (_, can_be_placed)), (exact, near, false) in zip(kinds.items(), shares, strict=True):
        found = f"{name}: the right commit in {exact:.1%}, in a range or a suspect in {near:.1%}"
        if can_be_placed:
            targets.check(found, "90%", exact >= 0.9)
        else:
            print(f"        {found}")
        targets.check(f"    a false change point in {false:.1%}", "at most 5%", false <= 0.05)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
