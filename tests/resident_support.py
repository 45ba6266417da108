"""A runner whose arms are resident, on a clock that only it moves."""

import random
from collections import Counter

from orchestrator.plugin import Outcome, Runner
from tests.support import read_journal, scripted_run

SET_UP_S = 0.02


class ResidentRunner(Runner):
    """`faults` has what an arm's nth `set_up` or `visit` does first, as in ("visit", "b", 3).

    A fault is an Outcome to return, an exception to raise, or a function that gives either or None.
    """

    def __init__(self, seconds, faults=(), noise=0.01, log=None):
        self.now = 0.0
        self.log = [] if log is None else log
        self.loaded = set()
        self.seconds = seconds
        self._faults = dict(faults)
        self._noise = noise if isinstance(noise, dict) else dict.fromkeys(seconds, noise)
        self._calls = Counter()
        self._rng = random.Random(0)

    def set_up(self, case, arms):
        self.log.append(("set_up", "".join(arm.name for arm in arms)))
        outcomes = {}
        for name in (arm.name for arm in arms):
            assert name not in self.loaded
            self.now += SET_UP_S
            self.loaded.add(name)
            outcomes[name] = self._fault("set_up", name) or Outcome(warmup=[self.seconds[name]])
        return outcomes

    def visit(self, case, arm):
        self.log.append(("visit", arm.name))
        assert arm.name in self.loaded
        seconds = self.seconds[arm.name] * self._rng.lognormvariate(0, self._noise[arm.name])
        self.now += seconds
        return self._fault("visit", arm.name) or self.outcome(arm.name, seconds)

    def outcome(self, arm, seconds):
        return Outcome(samples=[seconds])

    def rest(self):
        self.log.append(("rest", "".join(self.seconds)))

    def tear_down(self, arms):
        self.log.append(("tear_down", "".join(sorted(arm.name for arm in arms))))
        self.loaded -= {arm.name for arm in arms}

    def _fault(self, step, name):
        self._calls[step, name] += 1
        fault = self._faults.get((step, name, self._calls[step, name]))
        fault = fault or self._faults.get((step, name, "always"))
        fault = fault() if callable(fault) else fault
        if isinstance(fault, BaseException):
            raise fault
        return fault


def resident_run(runner, cases=({"size": 1},), path="run", **plan):
    """The result. Rounds are `auto` unless the plan says otherwise."""
    plan = {"rounds": "auto", "samples": 1, "min_time_s": 0} | plan
    runners = dict.fromkeys(runner.seconds, runner)
    sweep = {"arms": list(runners), "cases": cases, "plan": plan}
    return scripted_run(runners, path, lambda: runner.now, **sweep).result


def rounds_run(path="run"):
    """The arms that were visited, as a string, by block and round."""
    rounds = {}
    for job in read_journal(path):
        key = job["block"], job["round"]
        rounds[key] = rounds.get(key, "") + job["arm"]
    return rounds


def of_arm(rows):
    return {row.arm: row for row in rows}
