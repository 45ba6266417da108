"""Sweeps of resident arms on a simulated clock, with a bias that lasts for one loading.

The turns, rounds, allotment, trimming, stopping and verdicts are the product's own. Only the
journal is left out, for speed; a test shows that the real loop gives the same result.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.replay import MACHINES, Machine, stop_on
from orchestrator.analysis.allotment import arms_due, rounds_of
from orchestrator.analysis.blocks import Block, Visit
from orchestrator.analysis.comparisons import compare
from orchestrator.analysis.result import Comparison
from orchestrator.analysis.stopping import comparison_rule, is_finished
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.cli.plain_config import default_config
from orchestrator.journal.manifest import describe_run
from orchestrator.journal.records import Manifest
from orchestrator.plugin import Backend, Identity
from orchestrator.schedule.blocks import group_order, set_up_order, slots
from orchestrator.schedule.turns import long_turns
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep
from orchestrator.spec.validation import validate

Bias = Callable[[np.random.Generator, Sequence[str]], Sequence[float]]
"""What one loading adds to the logarithm of each arm's time, in the order of loading."""

NOISES = {
    "quiet": Machine(lambda rng, n: np.exp(rng.normal(0, 0.005, n))),
    "normal": Machine(lambda rng, n: np.exp(rng.normal(0, 0.05, n))),
    "heavy-tailed": Machine(lambda rng, n: 1 + 0.05 * np.abs(rng.standard_t(1.5, n))),
    "sgemv-a": MACHINES["sgemv-a"],
    "process-a": MACHINES["process-a"],
}
BIASES: dict[str, Bias] = {
    "none": lambda _, arms: len(arms) * [0.0],
    "1%": lambda rng, arms: rng.normal(0, 0.01, len(arms)),
    "10%": lambda rng, arms: rng.normal(0, 0.1, len(arms)),
    # As with huge pages or without.
    "two-valued": lambda rng, arms: rng.choice([-0.1, 0.1], len(arms)),
    "two-valued baseline": lambda rng, arms: [
        rng.choice([-0.1, 0.1]) * (a == "base") for a in arms
    ],
    "rare": lambda rng, arms: rng.choice([0.0, 0.3], len(arms), p=[0.9, 0.1]),
    "first loaded": lambda _, arms: [-0.1] + (len(arms) - 1) * [0.0],
}
SKEWED: dict[str, Bias] = {
    "rare baseline": lambda rng, arms: [
        rng.choice([-0.03, 0.27], p=[0.9, 0.1]) * (a == "base") for a in arms
    ]
}
"""Its mean is 0 too, but a few loadings cannot show that."""
SECONDS = {
    "base": 0.005,
    "copy": 0.005,
    "twin": 0.005,
    "more": 0.00525,
    "half": 0.0025,
    "slow": 0.25,
}
PAIR = {"base": 0.005, "copy": 0.005}
SET_UP_S = 0.01
"""Of each arm."""


@dataclass
class World:
    """The machine. A visit is one sample."""

    noise: Machine
    bias: Bias
    seconds: Mapping[str, float]
    rng: np.random.Generator
    now: float = 0.0
    _loaded: dict[str, float] = field(default_factory=dict)

    @cached_property
    def _slowdowns(self) -> Iterator[float]:
        while True:
            timings = self.noise.timings(self.rng, 2000)
            yield from (timings / np.median(timings)).tolist()

    def set_up(self, arms: Sequence[str]) -> dict[str, float]:
        """Returns the seconds of a sample."""
        self.now += SET_UP_S * len(arms)
        for arm, bias in zip(arms, self.bias(self.rng, arms), strict=True):
            self._loaded[arm] = self.seconds[arm] * math.exp(bias)
        return {arm: self._loaded[arm] for arm in arms}

    def visit(self, arm: str) -> float:
        seconds = self._loaded[arm] * next(self._slowdowns)
        self.now += seconds
        return seconds


@dataclass(frozen=True)
class _Contender:
    case: CaseTally
    manifest: Manifest

    block_count = property(lambda self: len(self.case.blocks))
    spent_s = property(lambda self: self.case.spent_s)
    is_finished = property(lambda self: is_finished(self.case, self.manifest))


class Rates(NamedTuple):
    """Shares of sweeps."""

    false_alarms: float
    misses: float
    """Sweeps in which any interval lacks the truth."""


class Simulation:
    """The first arm is the baseline. Each case has 15 s of the budget."""

    def __init__(
        self,
        noise: str,
        bias: str,
        seconds: Mapping[str, float] = SECONDS,
        cases: int = 1,
        **plan: Any,
    ) -> None:
        self._noise, self._bias, self._seconds = NOISES[noise], (BIASES | SKEWED)[bias], seconds
        raw = default_config()
        raw["plan"] |= {"rounds": "auto", "samples": 1, "warmup": 0, "min_time_s": 0}
        raw["plan"] |= {"budget_s": 15 * cases, **plan}
        sized = tuple(Case(params={"size": size}) for size in range(cases))
        arms = tuple(Arm(name, {}, Backend(runner="simulated")) for name in seconds)
        origin = Origin(launch_dir=Path.cwd())
        self._sweep = Sweep(validate(Config, raw), origin, 0, sized, arms, arms[0].name, sized)
        identities = dict.fromkeys(seconds, Identity())
        self.manifest = describe_run(self._sweep, identities, {}, {"host": "simulated"}, [])

    def start(self, seed: int) -> tuple[Sweep, World]:
        world = World(self._noise, self._bias, self._seconds, np.random.default_rng(seed))
        return replace(self._sweep, seed=seed), world

    def run(self, seed: int) -> Tally:
        sweep, world = self.start(seed)
        tally = Tally(self.manifest)
        contenders = [_Contender(tally.cases[c.key], self.manifest) for [c] in group_order(sweep)]
        for contender in long_turns(contenders, self.manifest.budget_s):
            self._run_block(sweep, world, contender.case)
        return tally

    def comparisons(self, seed: int) -> list[Comparison]:
        tally = self.run(seed)
        cases = tally.cases.values()
        return [row for case in cases for row in compare(case, tally)]

    def rates(self, sweeps: int, first_seed: int = 0) -> Rates:
        results = [self.comparisons(first_seed + number) for number in range(sweeps)]
        return Rates(
            sum(any(map(self._is_false_alarm, rows)) for rows in results) / sweeps,
            sum(any(map(self._misses, rows)) for rows in results) / sweeps,
        )

    def false_alarms_if_rounds_were_blocks(self, sweeps: int) -> float:
        """The control: the same visits of `copy`, with each round taken as independent."""
        rule, alarms = comparison_rule(self.manifest), 0
        for seed in range(sweeps):
            [case] = self.run(seed).cases.values()
            rounds = [log for block in case.blocks for log in block.logs("copy", "base", case.main)]
            alarms += stop_on(rounds, rule).calls_different
        return alarms / sweeps

    def _run_block(self, sweep: Sweep, world: World, case: CaseTally) -> None:
        start, number, arms = world.now, len(case.blocks), arms_due(case, self.manifest)
        sample_s = world.set_up(set_up_order(sweep, case.case, number, arms))
        block = Block(worked=set(arms), set_up_s=world.now - start)
        visits: dict[str, list[Visit]] = {arm: [] for arm in arms}
        block.visiting_s = dict.fromkeys(arms, 0.0)
        rounds = rounds_of(case, arms, self.manifest, sample_s)
        for slot in slots(sweep, case.case, number, rounds):
            if slot.arm in visits:
                seconds = world.visit(slot.arm)
                block.visiting_s[slot.arm] += seconds
                visits[slot.arm].append(Visit(math.log(seconds), 0.0, 1, {}, slot.round, None))
        block.visits = {(arm, case.main): own for arm, own in visits.items()}
        case.blocks.append(block)
        case.spent_s += world.now - start

    def _truth(self, row: Comparison) -> float:
        return self._seconds[row.baseline] / self._seconds[row.arm]

    def _is_false_alarm(self, row: Comparison) -> bool:
        truth = self._truth(row)
        return (row.verdict == "faster" and truth <= 1) or (row.verdict == "slower" and truth >= 1)

    def _misses(self, row: Comparison) -> bool:
        return row.low is not None and not row.low <= self._truth(row) <= row.high
