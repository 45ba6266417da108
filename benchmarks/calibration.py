"""The verdict's error rates and power, from more replays than the tests can afford."""

import sys
from dataclasses import replace
from statistics import fmean, median

from benchmarks.replay import FIVE_PERCENT_BLOCKS, MACHINES, Machine, Replay, default_rule
from orchestrator.app.ab import PLAN


def row_for_ab(name: str, machine: Machine) -> str:
    rule = replace(default_rule(), max_blocks=PLAN["max_blocks"])
    replay = Replay(machine, rule, samples=PLAN["samples"])
    alarms = replay.false_alarm_rate(sweeps=2000, comparisons=1)
    stops = [replay.compare(slowdown=1.05) for _ in range(1000)]
    found = fmean(stop.verdict == "slower" for stop in stops)
    return f"| {name} | {alarms:.1%} | {found:.1%} | {median(s.blocks for s in stops):g} |"


def main() -> int:
    print("| timings | false alarms, 1 comparison | with 60 | all A, then all B | 5% found | median blocks | covered |")  # noqa: E501 # fmt: skip
    print("|---" * 7 + "|")
    for name, machine in MACHINES.items():
        replay = Replay(machine, default_rule())
        stops = [replay.compare(slowdown=1.05) for _ in range(1000)]
        rates = [
            replay.false_alarm_rate(sweeps=2000, comparisons=1),
            Replay(machine, default_rule(60)).false_alarm_rate(sweeps=200, comparisons=60),
            Replay(machine, default_rule(), "sequential").false_alarm_rate(1000, comparisons=1),
            fmean(stop.verdict == "slower" for stop in stops),
        ]
        blocks = median(stop.blocks for stop in stops)
        covered = fmean(stop.covers(1.05) for stop in stops)
        print(
            "", name, *(f"{r:.1%}" for r in rates), f"{blocks:g}", f"{covered:.1%}", "", sep=" | "
        )
    print("\nWith the plan of ab:\n| timings | false alarms | 5% found | median blocks |")
    for name, machine in MACHINES.items():
        print(row_for_ab(name, machine))
    replay = Replay(FIVE_PERCENT_BLOCKS, default_rule(60))
    quick = fmean(replay.compare(slowdown=2).blocks <= 6 for _ in range(5000))
    print(f"\n2× among 60 comparisons, decided within 6 blocks: {quick:.1%}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
