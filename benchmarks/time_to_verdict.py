"""A 2× difference on a 40 ms command: `ab`'s verdict against the end of hyperfine's default run."""

import sys
from functools import partial
from statistics import median

from benchmarks.contenders import ab, counting_to
from benchmarks.harness import Targets, seconds_of
from benchmarks.live_trial import MACHINES

ROUNDS = 5
COMMAND_S = 0.04
shell_seconds = partial(seconds_of, shell=True)


def main() -> int:
    work = round(10**6 * COMMAND_S / median(shell_seconds(counting_to(10**6)) for _ in range(30)))
    a, b = counting_to(work), counting_to(2 * work)
    targets = Targets()
    for machine, circumstances in MACHINES.items():
        with circumstances():
            rounds = [(ab(a, b), shell_seconds(f'hyperfine "{a}" "{b}"')) for _ in range(ROUNDS)]
        sooner = sum(ours.verdict == "slower" and ours.seconds <= theirs for ours, theirs in rounds)
        ours, theirs = median(r[0].seconds for r in rounds), median(r[1] for r in rounds)
        measured = f"{machine}: {ours:.1f} s against {theirs:.1f} s; sooner in {sooner} of {ROUNDS}"
        targets.check(measured, "all", sooner == ROUNDS)
    whole = median(ab(a, b, to_its_end=True).seconds for _ in range(3))
    print(f"Waiting for its plots and a new MLflow store, ab exits after {whole:.1f} s")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
