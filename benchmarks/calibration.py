"""The verdict's error rates and power, from more replays than the tests can afford."""

import sys
from dataclasses import replace
from statistics import fmean, median
from typing import NamedTuple

from benchmarks.harness import Targets, on_all_cores
from benchmarks.replay import FIVE_PERCENT_BLOCKS, MACHINES, Replay, Stop, default_rule
from orchestrator.app.ab import PLAN

ALPHA = 0.05


class Row(NamedTuple):
    alarms: float
    alarms_among_60: float
    alarms_if_sequential: float
    found: float
    blocks: float
    covered: float
    ab_alarms: float
    ab_found: float
    ab_blocks: float


def power(stops: list[Stop]) -> tuple[float, float]:
    return fmean(stop.verdict == "slower" for stop in stops), median(stop.blocks for stop in stops)


def row_of(name: str) -> Row:
    machine = MACHINES[name]
    replay = Replay(machine, default_rule())
    stops = [replay.compare(slowdown=1.05) for _ in range(1000)]
    rule = replace(default_rule(), max_blocks=PLAN["max_blocks"])
    ab = Replay(machine, rule, samples=PLAN["samples"])
    return Row(
        replay.false_alarm_rate(sweeps=2000, comparisons=1),
        Replay(machine, default_rule(60)).false_alarm_rate(sweeps=200, comparisons=60),
        Replay(machine, default_rule(), "sequential").false_alarm_rate(1000, comparisons=1),
        *power(stops),
        fmean(stop.covers(1.05) for stop in stops),
        ab.false_alarm_rate(sweeps=2000, comparisons=1),
        *power([ab.compare(slowdown=1.05) for _ in range(1000)]),
    )


def main() -> int:
    rows = on_all_cores(row_of, MACHINES)
    print("timings", *Row._fields, sep=" | ")
    for name, row in zip(MACHINES, rows, strict=True):
        cells = (f"{v:g}" if "blocks" in key else f"{v:.1%}" for key, v in row._asdict().items())
        print(name, *cells, sep=" | ")
    targets = Targets()
    alarms = max(max(row.alarms, row.alarms_among_60, row.ab_alarms) for row in rows)
    targets.check(f"false alarms in {alarms:.1%} at worst", "at most 5%", alarms <= ALPHA)
    covered = min(row.covered for row in rows)
    targets.check(f"{covered:.1%} of intervals hold the truth", "95%", covered >= 1 - ALPHA)
    replay = Replay(FIVE_PERCENT_BLOCKS, default_rule(60))
    quick = fmean(replay.compare(slowdown=2).blocks <= 6 for _ in range(5000))
    print(f"2× among 60 comparisons, decided within 6 blocks: {quick:.1%}")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
