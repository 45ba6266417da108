"""The order of the arms on a case, and its best set: those that are not shown to be beaten.

A best set is wrong only if one of the other arms is shown to beat the truly best. That makes as
many tests as there are comparisons with the baseline, so each gets the same share of α as those.
"""

from collections.abc import Callable, Iterator, Sequence

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.result import Ranking
from orchestrator.analysis.stopping import comparison_rule
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest

# With many arms only the leading ones challenge the rest, which can only make a best set larger.
_MOST_DUELS = 400


def rank(case: CaseTally, manifest: Manifest) -> Iterator[Ranking]:
    if len(case.working_arms) < 2:
        return
    for metric in manifest.judged:
        if ranking := rank_on(case, manifest, Quantity(metric)):
            yield ranking


def gains(case: CaseTally, quantity: Quantity) -> dict[str, float]:
    """The log speedups over the baseline, of the working arms that share a block with it."""
    baseline, *others = case.working_arms
    ratios = {arm: case.series(arm, baseline, quantity).logs for arm in others}
    return {baseline: 0.0} | {arm: logs.mean for arm, logs in ratios.items() if logs.count}


def unbeaten(order: Sequence[str], baseline: str, beats: Callable[[str, str], bool]) -> list[str]:
    """An arm is challenged by those ahead of it, so the first always stays."""
    leaders = max(1, _MOST_DUELS // len(order))
    baseline_at = order.index(baseline)

    def challengers(place: int) -> list[str]:
        return [*([baseline] if baseline_at < place else []), *order[: min(place, leaders)]]

    return [
        arm
        for place, arm in enumerate(order)
        if not any(beats(other, arm) for other in dict.fromkeys(challengers(place)))
    ]


def rank_on(case: CaseTally, manifest: Manifest, quantity: Quantity) -> Ranking | None:
    baseline, known = case.baseline, gains(case, quantity)
    if len(known) < 2:
        return None

    def beats(winner: str, loser: str) -> bool:
        # The way round in which the table has it, so that the two agree.
        arm, other = (winner, loser) if loser == baseline else (loser, winner)
        rule = comparison_rule(manifest, len(case.judged(arm, other)))
        ratios = case.series(arm, other, quantity)
        verdict = rule.verdict(rule.interval(ratios.logs, ratios.variance_floor))
        return verdict == ("faster" if arm == winner else "slower")

    order = sorted(known, key=lambda arm: -known[arm])
    if case.leader in known and quantity.metric == manifest.judged[0]:
        first = next(arm for arm in order if arm in (baseline, case.leader))
        order.sort(key=lambda arm: arm != first)  # ahead of what was lucky in few blocks
    order += [arm for arm in case.working_arms if arm not in known]
    is_paired = manifest.plan.order != "sequential"
    best = unbeaten(order, baseline, beats) if is_paired else []
    return Ranking(case=case.case.params, metric=quantity.metric, order=order, best=best)
