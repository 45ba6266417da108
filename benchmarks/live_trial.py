"""False alarms and power beside hyperfine and pyperf, which get the same wall time.

By default 20 trials of each kind, beside the noisy neighbour. `python -m benchmarks.live_trial 60
quiet` runs 60, without it.
"""

import sys
from collections import Counter
from contextlib import nullcontext
from statistics import fmean

from benchmarks.contenders import Answer, Paced, ab, counting_to, hyperfine, pyperf
from benchmarks.harness import Targets
from benchmarks.neighbour import neighbour
from orchestrator.app.ab import PLAN

WORK = 140_000
LONGEST_TRIAL_S = 30
# The clock ends these trials, and leaves 2 s for starting.
TIMED = (f"--budget={LONGEST_TRIAL_S - 2}", "plan.max_blocks=100000")
DEFAULT_MAX_BLOCKS = PLAN["max_blocks"]
MACHINES = {"quiet": nullcontext, "neighbour": neighbour}


def trials(title: str, count: int, work: int, *options: str) -> list[Answer]:
    """Prints how each tool did, and returns orchestrator's answers."""
    a, b = counting_to(WORK), counting_to(work)
    peers = {"hyperfine": Paced(hyperfine, 0.012), "pyperf": Paced(pyperf, 1.0)}
    answers: dict[str, list[Answer]] = {name: [] for name in ("orchestrator", *peers)}
    for number in range(count):  # in turn, so that all three meet the same machine
        answers["orchestrator"].append(ours := ab(a, b, *options))
        for name, peer in peers.items():
            answers[name].append(peer.compare(a, b, ours.seconds))
        latest = (f"{own[-1].verdict} in {own[-1].seconds:.1f} s" for own in answers.values())
        print(f"{title} {number + 1}/{count}: {', '.join(latest)}", file=sys.stderr)
    print(title)
    for name, own in answers.items():
        verdicts, seconds, _ = zip(*own, strict=True)
        times = f"{fmean(seconds):.1f} s a trial, {max(seconds):.1f} s at most"
        print(f"  {name:13} {dict(Counter(verdicts))}; {times}")
    return answers["orchestrator"]


def main(count: str = "20", machine: str = "neighbour") -> int:
    with MACHINES[machine]():
        more = trials(f"{machine}, 5% more work", int(count), WORK * 105 // 100, *TIMED)
        same = trials(f"{machine}, identical", int(count), WORK)
    targets = Targets()
    found = [a for a in more if a.verdict == "slower" and a.seconds <= LONGEST_TRIAL_S]
    wrong = sum(answer.verdict == "faster" for answer in more)
    met = len(found) >= 0.9 * len(more) and not wrong
    targets.check(f"found in {len(found)}, reversed in {wrong}", "90%, and never", met)
    early = sum(answer.blocks <= DEFAULT_MAX_BLOCKS for answer in found)
    print(f"        {early} of them within the default {DEFAULT_MAX_BLOCKS} blocks")
    alarms = sum(answer.verdict in ("faster", "slower") for answer in same)
    targets.check(f"called different in {alarms}", "at most 1 in 12", alarms <= len(same) / 12)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
