"""The product's schedule and stopping rule, replayed on recorded and made-up timings."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orchestrator.schedule.order import Slot, interleaved_block, sequential_blocks
from orchestrator.stats.interval import LogInterval, rounding_variance
from orchestrator.stats.moments import Moments
from orchestrator.stats.rule import Rule
from orchestrator.vocabulary import Order, Verdict

Times = NDArray[np.float64]
SAMPLES_PER_JOB = 5
TRACES = ("process-a", "process-b", "sgemv-a", "sgemv-b")


@dataclass(frozen=True)
class Machine:
    timings: Callable[[np.random.Generator, int], Times]
    """This many consecutive timings of an unchanged workload."""
    tick: float = 0.0


@cache
def _trace(name: str) -> Times:
    path = Path(__file__).with_name("noise") / f"{name}.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)


def _recorded(name: str) -> Machine:
    def timings(rng: np.random.Generator, count: int) -> Times:
        trace = _trace(name)
        return trace.take(rng.integers(len(trace)) + np.arange(count), mode="wrap")

    return Machine(timings)


def _jitter(rng: np.random.Generator, count: int, size: float) -> Times:
    return np.exp(rng.normal(0, size, count))


def _drifting(rng: np.random.Generator, count: int) -> Times:
    """A machine that heats up by 30%, and wanders besides."""
    wander = np.exp(np.cumsum(rng.normal(0, 0.003, count)))
    return np.linspace(1, 1.3, count) * wander * _jitter(rng, count, 0.03)


MACHINES = {name: _recorded(name) for name in TRACES} | {
    "drifting": Machine(_drifting),
    "skewed": Machine(lambda rng, n: 1 + 0.1 * rng.lognormal(0, 1.2, n)),
    "spiky": Machine(lambda rng, n: _jitter(rng, n, 0.03) * np.where(rng.random(n) < 0.05, 3, 1)),
    "tied": Machine(lambda rng, n: 10 * _jitter(rng, n, 0.05), tick=1),
}
# A block's log ratio has the standard deviation of one job's, when each arm has two.
FIVE_PERCENT_BLOCKS = Machine(
    lambda rng, n: _jitter(rng, n // SAMPLES_PER_JOB, 0.05).repeat(SAMPLES_PER_JOB)
)


@dataclass(frozen=True)
class Stop:
    verdict: Verdict
    blocks: int
    log_speedup: LogInterval

    @property
    def calls_different(self) -> bool:
        return self.verdict in ("faster", "slower")

    def covers(self, slowdown: float) -> bool:
        return abs(self.log_speedup.centre + math.log(slowdown)) <= self.log_speedup.half_width


def default_rule(comparisons: int = 1) -> Rule:
    return Rule(alpha=0.05 / comparisons, margin=0.02, min_blocks=5, max_blocks=200)


class Replay:
    """Comparisons of a baseline `a` with an arm `b` that takes `slowdown` times as long."""

    def __init__(
        self,
        machine: Machine,
        rule: Rule,
        order: Order = "abba",
        seed: int = 0,
        samples: int = SAMPLES_PER_JOB,
    ) -> None:
        self._samples = samples
        self._machine = machine
        self._rule = rule
        self._rng = np.random.default_rng(seed)
        self._orders = _orders(order, rule.max_blocks, seed)

    def compare(self, slowdown: float = 1.0) -> Stop:
        is_b = self._orders[self._rng.integers(len(self._orders))]
        times = self._machine.timings(self._rng, len(is_b) * self._samples)
        times = times.reshape(len(is_b), -1) * np.where(is_b, slowdown, 1)[:, None]
        if tick := self._machine.tick:
            times = np.round(times / tick) * tick
        jobs = np.median(times, axis=1)
        a, b = (np.log(jobs[side]).reshape(self._rule.max_blocks, -1) for side in (~is_b, is_b))
        floor = sum(rounding_variance(tick, jobs[side].mean()) for side in (~is_b, is_b))
        return stop_on((a.mean(axis=1) - b.mean(axis=1)).tolist(), self._rule, float(floor))

    def false_alarm_rate(self, sweeps: int, comparisons: int) -> float:
        alarms = (
            any(self.compare().calls_different for _ in range(comparisons)) for _ in range(sweeps)
        )
        return sum(alarms) / sweeps


@cache
def _orders(order: Order, blocks: int, seed: int) -> list[NDArray[np.bool_]]:
    """Which jobs are `b`'s. Drawing from this pool is many times faster than shuffling anew."""
    shuffler = random.Random(seed)

    def slots() -> list[Slot]:
        if order == "sequential":
            return sequential_blocks("ab", range(blocks))
        return [
            slot
            for block in range(blocks)
            for slot in interleaved_block(order, {"a": 1, "b": 1}, block, shuffler)
        ]

    return [np.array([slot.arm == "b" for slot in slots()]) for _ in range(200)]


def stop_on(log_ratios: list[float], rule: Rule, variance_floor: float = 0.0) -> Stop:
    logs = Moments()
    for ratio in log_ratios:
        logs.add(ratio)
        if logs.count >= rule.min_blocks and rule.is_settled(rule.interval(logs, variance_floor)):
            break
    interval = rule.interval(logs, variance_floor)
    return Stop(rule.verdict(interval), logs.count, interval)
