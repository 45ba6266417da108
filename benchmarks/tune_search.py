"""A search comes within 3% of the best setting in a fifth of a grid's time, confirmation included.

Five simulated shapes of over 500 settings each, beside random search and the grid itself. The
noise of a shared VM is shown too, where not even the grid finds the best. An argument
sets the number of seeds.
"""

import math
import sys
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

from benchmarks.harness import Targets, on_all_cores
from benchmarks.spaces import NOISES, SHAPES, Trial

NEAR = 0.03


class Ending(NamedTuple):
    shortfalls: dict[str, float]
    share_of_time: float
    holds_the_truth: bool | None
    settings: int


def ending_of(shape: str, noise: str, seed: int) -> Ending:
    trial = Trial(SHAPES[shape], noise, seed)
    tuning, spent_s = trial.search(trial.grid_s / 5)
    holds = trial.holds_the_truth(tuning) if tuning.low else None
    shortfalls = {
        "search": trial.shortfall(tuning.arm),
        "random search": trial.shortfall(trial.best_reading(trial.grid_s / 5)),
        "the whole grid": trial.shortfall(trial.best_reading(math.inf)),
    }
    return Ending(shortfalls, spent_s / trial.grid_s, holds, len(trial.arms))


def main(seeds: int = 20) -> int:
    targets, holds = Targets(), []
    for noise in NOISES:
        print(f"With the noise of {noise}:")
        for shape in SHAPES:
            ends = on_all_cores(partial(ending_of, shape, noise), range(seeds))
            holds += [end.holds_the_truth for end in ends if end.holds_the_truth is not None]
            share = fmean(end.share_of_time for end in ends)
            shortfalls = {who: [end.shortfalls[who] for end in ends] for who in ends[0].shortfalls}
            found = {who: sum(each <= NEAR for each in own) for who, own in shortfalls.items()}
            told = (f"{who} {found[who]} ({median(own):.1%})" for who, own in shortfalls.items())
            text = (
                f"{shape}, {ends[0].settings} settings, {share:.1%} of the grid's time. Of "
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
