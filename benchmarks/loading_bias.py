"""The error rates of resident arms, from more simulated sweeps than the tests can afford."""

import sys
from itertools import product
from statistics import fmean

from benchmarks.harness import Targets, on_all_cores
from benchmarks.loadings import BIASES, NOISES, PAIR, Rates, Simulation

ALPHA = 0.05
PRECISIONS = (None, 0.02)
SWEEPS_OF_SIX_ARMS = 10
"""For each noise and precision."""
SWEEPS_OF_A_PAIR = 500
SWEEPS_OF_TWELVE_CASES = 30


def six_arms(bias: str) -> Rates:
    rates = [
        Simulation(noise, bias, precision=goal).rates(SWEEPS_OF_SIX_ARMS, SWEEPS_OF_SIX_ARMS * n)
        for n, (noise, goal) in enumerate(product(NOISES, PRECISIONS))
    ]
    return Rates(*map(fmean, zip(*rates, strict=True)))


def pair(bias: str, max_blocks: int = 40) -> Rates:
    """On the quiet machine, where nothing hides the bias."""
    simulation = Simulation("quiet", bias, PAIR, max_blocks=max_blocks, budget_s=3)
    return simulation.rates(SWEEPS_OF_A_PAIR)


def twelve_cases() -> Rates:
    return Simulation("quiet", "two-valued", cases=12).rates(SWEEPS_OF_TWELVE_CASES)


def control() -> float:
    return Simulation("normal", "10%", PAIR, max_blocks=40).false_alarms_if_rounds_were_blocks(100)


def described(rates: Rates) -> str:
    return f"{rates.false_alarms:.1%} false alarms, {rates.misses:.1%} misses"


def main() -> int:
    targets = Targets()

    def check(name: str, rates: Rates) -> None:
        targets.check(f"{name}: {described(rates)}", "at most 5%", max(rates) <= ALPHA)

    for arms, simulate in (("six arms", six_arms), ("two arms", pair)):
        for bias, rates in zip(BIASES, on_all_cores(simulate, BIASES), strict=True):
            check(f"{bias}, {arms}", rates)
    check("two-valued, 60 comparisons", twelve_cases())
    alarms = control()
    targets.check(f"if rounds were blocks: {alarms:.0%} false alarms", "over 50%", alarms > 0.5)

    for blocks in (3, 5, 6):
        check(f"two-valued baseline, {blocks} blocks", pair("two-valued baseline", blocks))

    print("Beyond what the method promises:")
    print("rare baseline:", described(pair("rare baseline")))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
