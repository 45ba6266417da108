"""A search comes within 3% of the best setting in a fifth of a grid's time, confirmation included.

Five simulated shapes of over 500 settings each, beside random search and the grid itself. The
noise of a shared VM is shown too, where not even the grid finds the best. About 3 minutes. An
argument sets the number of seeds.
"""

import math
import sys
from statistics import fmean, median

from benchmarks.harness import Targets
from benchmarks.spaces import NOISES, SHAPES, Trial

NEAR = 0.03


def main(seeds: int = 20) -> int:
    targets, holds = Targets(), []
    for noise in NOISES:
        print(f"With the noise of {noise}:")
        for name, shape in SHAPES.items():
            trials = [Trial(shape, noise, seed) for seed in range(seeds)]
            ends = [trial.search(trial.grid_s / 5) for trial in trials]
            pairs = [(trial, *end) for trial, end in zip(trials, ends, strict=True)]
            holds += [t.holds_the_truth(tuning) for t, tuning, _ in pairs if tuning.low]
            share = fmean(spent_s / trial.grid_s for trial, _, spent_s in pairs)
            shortfalls = {
                "search": [trial.shortfall(tuning.arm) for trial, tuning, _ in pairs],
                "random search": [t.shortfall(t.best_reading(t.grid_s / 5)) for t in trials],
                "the whole grid": [t.shortfall(t.best_reading(math.inf)) for t in trials],
            }
            found = {who: sum(each <= NEAR for each in own) for who, own in shortfalls.items()}
            told = (f"{who} {found[who]} ({median(own):.1%})" for who, own in shortfalls.items())
            text = (
                f"{name}, {len(trials[0].arms)} settings, {share:.1%} of the grid's time. Of "
                f"{seeds} seeds within 3% (median shortfall): {', '.join(told)}"
            )
            if noise == "a shared VM":
                print(f"        {text}", flush=True)
            else:
                targets.check(text, "18 of 20", found["search"] >= 0.9 * seeds and share <= 0.2)
    misses = holds.count(False)
    text = f"{misses} of {len(holds)} intervals miss the true gain"
    targets.check(text, "at most 5%", misses <= 0.05 * len(holds))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
