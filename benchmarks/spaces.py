"""Made-up spaces of settings, and a machine with a simulated clock on which to search them.

Each shape draws its own constants from the seed, so the best setting moves. The loop, the journal's
records, the search and the confirmation are the product's own.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.replay import MACHINES, Times
from orchestrator.analysis.summary import summarise
from orchestrator.analysis.tally import Tally
from orchestrator.cli.plain_config import default_config
from orchestrator.engine.loop import Loop
from orchestrator.engine.meter import Meter
from orchestrator.journal.manifest import describe_run
from orchestrator.plugin import Arm, Backend, Case, Identity, Outcome, Runner
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep
from orchestrator.spec.validation import validate

Seconds = Callable[..., float | str]
"""Of one visit with these settings, or the status with which it fails."""
LOAD_S = 1.0
_LOADING_BIAS = 0.015
_DRIFT, _DRIFT_LASTS_S = 0.06, 120.0
_SAMPLES_IN_A_VISIT = 15


class Shape(NamedTuple):
    axes: dict[str, Sequence[Any]]
    """The first values are the baseline."""
    draw: Callable[[Generator], Seconds]


def _off(value: float, best: float) -> float:
    return math.log2(value / best) ** 2


def _cpu_server(rng: Generator) -> Seconds:
    """Threads help until memory is saturated, and spinning ones beyond the cores are a cliff."""
    cores, saturated = rng.choice([8, 12, 16]), rng.uniform(5, 14)
    best_batch, attention = 2 ** rng.uniform(6, 10), rng.uniform(0.85, 1.1)

    def seconds(threads: int, batch: int, flash: str, cache: str, poll: int) -> float | str:
        if cache != "f16" and flash == "off":
            return "load_error"
        busy = 6 / min(threads, saturated, cores) + 0.012 * threads
        crowded = (3.0 if poll else 1.3) if threads > cores else (1.0 if poll else 1.05)
        reading = {"f16": 1, "q8_0": 0.92, "q4_0": 0.96 if threads > 8 else 1.05}[cache]
        batching = 1 + 0.035 * _off(batch, best_batch * (2 if flash == "on" else 1))
        return 2 * busy * crowded * reading * batching * (attention if flash == "on" else 1)

    return seconds


def _gpu_server(rng: Generator) -> Seconds:
    """The best setting is at the edge of memory, where layers, batch and cache compete."""
    room, host = rng.uniform(9, 15), rng.uniform(3, 8)

    def seconds(layers: int, batch: int, flash: str, cache: str, threads: int) -> float | str:
        share, size = layers / 40, {"f16": 1, "q8_0": 0.53, "q4_0": 0.28}[cache]
        if share * (13 + 4 * size) + batch / (1024 if flash == "on" else 400) > room:
            return "out_of_memory"
        on_host = (1 - share) * host * {4: 1.3, 8: 1, 16: 1.1}[threads]
        on_gpu = share * (1 if flash == "on" else 1.15) * (1.1 - 0.1 * size)
        return (on_host + on_gpu) * (1 + 40 / batch)

    return seconds


def _tiled_kernel(rng: Generator) -> Seconds:
    """Larger tiles reuse more until registers spill, and each setting has a quirk of its own."""
    registers, best_group = rng.choice([40, 72, 136]), 2 ** rng.uniform(4.5, 7.5)
    salt = int(rng.integers(2**31))

    def seconds(rows: int, columns: int, unroll: int, group: int, vector: int) -> float | str:
        if group * rows * columns > 16384:
            return "unsupported"
        spill = 2.5 if rows * columns + unroll * vector > registers else 1
        traffic = 0.5 + 1 / rows + 1 / columns / (1 if columns >= vector else 0.5)
        quirk = np.random.default_rng([salt, rows, columns, unroll, group, vector]).normal(0, 0.015)
        loop = 1 + 0.3 / unroll + 0.2 / vector
        return spill * traffic * loop * (1 + 0.03 * _off(group, best_group)) * math.exp(quirk)

    return seconds


def _two_basins(rng: Generator) -> Seconds:
    """The algorithm that is best when tuned is the worst on average, and peaks elsewhere."""
    centres = {name: 2 ** rng.uniform(0, 5, 3) for name in ("direct", "split", "tiled")}
    rivals = rng.permutation([(0.88, 0.07), (1.1, 0.02)])
    floors = dict(zip(centres, [(1, 0.02), *rivals], strict=True))

    def seconds(algorithm: str, x: int, y: int, z: int) -> float:
        floor, steepness = floors[algorithm]
        away = sum(map(_off, (x, y, z), centres[algorithm]))
        return float(2 * floor * (1 + steepness * away))

    return seconds


_SWITCHES = {f"switch{n}": (False, True) for n in range(6)} | {"mode": "abc", "kind": "xyz"}


def _switches(rng: Generator) -> Seconds:
    """Like a compiler's flags: nothing has an order, and a third of all pairs interact."""
    alone = {(key, v): rng.normal(0, 0.06) for key, values in _SWITCHES.items() for v in values}
    pairs = [keys for keys in combinations(_SWITCHES, 2) if rng.random() < 1 / 3]
    together = {
        (a, b, *values): rng.normal(0, 0.03)
        for a, b in pairs
        for values in product(_SWITCHES[a], _SWITCHES[b])
    }

    def seconds(**own: Any) -> float:
        joint = sum(together[a, b, own[a], own[b]] for a, b in pairs)
        return 2 * math.exp(joint + sum(alone[item] for item in own.items()))

    return seconds


_CACHES, _POWERS = ("f16", "q8_0", "q4_0"), (1, 2, 4, 8, 16, 32)
SHAPES = {
    "cpu server": Shape(
        {
            "threads": (16, 2, 4, 6, 8, 12, 24, 32),
            "batch": (512, 32, 64, 128, 256, 1024, 2048),
            "flash": ("off", "on"),
            "cache": _CACHES,
            "poll": (50, 0),
        },
        _cpu_server,
    ),
    "gpu server": Shape(
        {
            "layers": (0, 10, 16, 20, 24, 28, 32, 36, 40),
            "batch": (512, 128, 256, 1024, 2048),
            "flash": ("off", "on"),
            "cache": _CACHES,
            "threads": (8, 4, 16),
        },
        _gpu_server,
    ),
    "tiled kernel": Shape(
        {
            "rows": _POWERS[:5],
            "columns": _POWERS[:5],
            "unroll": (1, 2, 4),
            "group": (16, 32, 64, 128, 256),
            "vector": (1, 4),
        },
        _tiled_kernel,
    ),
    "two basins": Shape(
        {"algorithm": ("direct", "split", "tiled"), "x": _POWERS, "y": _POWERS, "z": _POWERS},
        _two_basins,
    ),
    "switches": Shape(_SWITCHES, _switches),
}


def _idle_machine(rng: Generator) -> Times:
    """2% from visit to visit, and one in twenty is held up by 10 to 50%."""
    stalls = np.where(rng.random(1000) < 0.05, rng.uniform(1.1, 1.5, 1000), 1)
    return np.exp(rng.normal(0, 0.02, 1000)) * stalls


def _shared_vm(rng: Generator) -> Times:
    """As recorded: about 10% from visit to visit, and twice that over a minute."""
    trace = MACHINES["process-a"].timings(rng, 1800)
    return np.median(trace.reshape(-1, _SAMPLES_IN_A_VISIT), axis=1) / np.median(trace)


NOISES = {"an idle machine": _idle_machine, "a shared VM": _shared_vm}


class Machine(Runner):
    """Beyond the noise of its visits, each loading has a bias, and its speed drifts."""

    def __init__(self, truth: dict[str, float | str], noise: str, seed: int) -> None:
        self.truth, self.now = truth, 0.0
        self._rng = np.random.default_rng([seed, 1])
        self._drift = 0.0
        self._biases: dict[str, float] = {}
        self._slowdowns = NOISES[noise](self._rng)
        self._visits = 0

    def set_up(self, case: Case | None, arms: Sequence[Arm]) -> dict[str, Outcome]:
        self._pass(LOAD_S * len(arms))
        self._biases |= {arm.name: self._rng.normal(0, _LOADING_BIAS) for arm in arms}
        return {}

    def visit(self, case: Case | None, arm: Arm) -> Outcome:
        if isinstance(usual := self.truth[arm.name], str):
            return Outcome(usual, "simulated")
        self._visits += 1
        slowdown = self._slowdowns[self._visits % len(self._slowdowns)]
        seconds = float(usual * slowdown * math.exp(self._biases[arm.name] + self._drift))
        self._pass(seconds)
        return Outcome(samples=[seconds])

    def _pass(self, seconds: float) -> None:
        kept = math.exp(-seconds / _DRIFT_LASTS_S)
        self._drift = kept * self._drift + self._rng.normal(0, _DRIFT * math.sqrt(1 - kept**2))
        self.now += seconds


class _Unobserved:
    def before_job(self, *_: object) -> None: ...
    def after_block(self, *_: object) -> None: ...


class Trial:
    """One draw of a shape."""

    def __init__(self, shape: Shape, noise: str, seed: int) -> None:
        self.noise = noise
        seconds, backend = shape.draw(np.random.default_rng(seed)), Backend(runner="simulated")
        points = (dict(zip(shape.axes, v, strict=True)) for v in product(*shape.axes.values()))
        self.seed, self.arms = seed, tuple(Arm("it", point, backend) for point in points)
        self.truth = {arm.name: seconds(**arm.varied) for arm in self.arms}
        self.working = [value for value in self.truth.values() if not isinstance(value, str)]
        self.grid_s = LOAD_S * len(self.arms) + sum(self.working)
        """One loading and one visit of each setting."""

    def shortfall(self, arm: str | None) -> float:
        """How much longer it truly takes than the best."""
        seconds = self.truth.get(arm or "", "")
        return math.inf if isinstance(seconds, str) else seconds / min(self.working) - 1

    def holds_the_truth(self, tuning: Any) -> bool:
        speedup = self.truth[tuning.baseline] / self.truth[tuning.leader]
        return bool(tuning.low <= speedup <= tuning.high)

    def search(self, budget_s: float) -> tuple[Any, float]:
        """The result's `tuning`, and the time that search and confirmation took together."""
        raw, cases = default_config(), (Case(params={}),)
        raw["plan"] |= {"search": True, "order": "random", "rounds": 1, "budget_s": budget_s}
        raw["plan"] |= {"precision": 0.02}
        origin, baseline = Origin(launch_dir=Path.cwd()), self.arms[0].name
        sweep = Sweep(validate(Config, raw), origin, self.seed, cases, self.arms, baseline, cases)
        identities = dict.fromkeys(self.truth, Identity())
        tally = Tally(describe_run(sweep, identities, {}, {"host": "simulated"}, []))
        machine = Machine(self.truth, self.noise, self.seed)
        runners = dict.fromkeys(self.truth, machine)
        meter = Meter(lambda: machine.now)
        Loop(sweep, tally, runners, lambda _: None, _Unobserved(), meter=meter).run()
        return summarise(tally).tuning, machine.now

    def best_reading(self, budget_s: float) -> str | None:
        """Random search, which spends nothing on confirming. With enough time it is the grid."""
        machine, readings = Machine(self.truth, self.noise, self.seed), {}
        for place in np.random.default_rng([self.seed, 2]).permutation(len(self.arms)):
            if machine.now >= budget_s:
                break
            machine.set_up(None, [arm := self.arms[place]])
            readings |= dict.fromkeys(machine.visit(None, arm).samples, arm.name)
        return readings[min(readings)] if readings else None
