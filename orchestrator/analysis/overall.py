"""Over all cases: each arm's geometric mean speedup, and the best set."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.question import View
from orchestrator.analysis.rankings import gains, rank_on, unbeaten
from orchestrator.analysis.result import Overall, OverallRanking
from orchestrator.analysis.stopping import comparison_rule
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.interval import LogInterval
from orchestrator.stats.overall import Estimate, is_bounded, overall_interval
from orchestrator.stats.rule import Rule
from orchestrator.vocabulary import Params, case_key


class Contest(NamedTuple):
    """One case, of a run or of one job of a multirun."""

    params: Params
    case: CaseTally
    manifest: Manifest

    def estimate(self, arm: str, baseline: str, quantity: Quantity) -> Estimate | None:
        if arm in self.case.retired or baseline in self.case.retired:
            return None
        ratios = self.case.series(arm, baseline, quantity)
        if not (count := ratios.logs.count):
            return None
        variance = max(ratios.logs.variance, ratios.variance_floor)
        error = math.sqrt(variance / count)
        return Estimate(ratios.logs.mean, error, count, self.manifest.plan.has_rounds)

    def counts_against(self, arm: str) -> bool:
        """Whether it failed here, other than by declining the case or along with every arm."""
        job = self.case.retired.get(arm)
        if job is None or job.status == "unsupported":
            return False
        return job.status == "wrong_result" or bool(self.case.working_arms)


def over_all(
    contests: Sequence[Contest], views: Sequence[View | None] = ()
) -> tuple[list[Overall], list[OverallRanking]]:
    contests = [each for each in contests if len(each.case.arms) > 1]
    metrics = dict.fromkeys(metric for each in contests for metric in each.manifest.judged)
    manifests = {id(each.manifest): each.manifest for each in contests}.values()
    count = len({arm.name for manifest in manifests for arm in manifest.arms})
    is_unplanned = any(view.is_unplanned for view in views if view)
    shares = len(metrics) * (math.comb(count, 2) if is_unplanned else count - 1)
    per_share = 1 if is_unplanned else count / 2
    fields = [
        _Field(
            [c for c in contests if name in c.manifest.judged], Quantity(name), shares, per_share
        )
        for name in metrics
    ]
    rankings = list(filter(None, (field.ranking() for field in fields)))
    pairs = any(view.scope.pairs for view in views if view)
    return [row for field in fields for row in field.speedups(pairs)], rankings


@dataclass(frozen=True)
class _Field:
    """All the arms, on one metric."""

    contests: Sequence[Contest]
    quantity: Quantity
    shares: int
    """Into which α is divided: one for each metric and pair of arms."""
    pairs_per_share: float
    """All pairs of arms, for each that has a share."""

    @cached_property
    def _entered(self) -> dict[str, list[Contest]]:
        """By arm, the baseline first."""
        entered: dict[str, list[Contest]] = {}
        for contest in self.contests:
            for arm in contest.case.arms:
                entered.setdefault(arm, []).append(contest)
        return entered

    @cached_property
    def _failed(self) -> set[str]:
        """No speed on the other cases makes up for it."""
        return {arm for c in self.contests for arm in c.case.retired if c.counts_against(arm)}

    @cached_property
    def _is_paired(self) -> bool:
        return all(each.manifest.plan.order != "sequential" for each in self.contests)

    @cached_property
    def _rule(self) -> Rule:
        """With one case, this says what its own rows say."""
        _, case, manifest = self.contests[0]
        if len(self.contests) == 1:
            parts = max(len(case.judged(arm, case.baseline)) for arm in case.arms[1:])
            return comparison_rule(manifest, parts)
        plans = [each.manifest.plan for each in self.contests]
        alpha = min(plan.alpha for plan in plans) / self.shares
        fewest, most = min(p.min_blocks for p in plans), max(p.max_blocks for p in plans)
        return Rule(alpha, min(plan.margin for plan in plans), fewest, most)

    def speedups(self, pairs: bool) -> Iterator[Overall]:
        """Against the baseline, or against its stand-in where the two share no case."""
        places = {arm: place for place, arm in enumerate(self._entered)}
        told = set()
        for arm, contests in self._entered.items():
            baseline = min((each.case.baseline for each in contests), key=places.__getitem__)
            if baseline != arm:
                yield self._speedup(arm, baseline, contests, self._rule)
                told.add((baseline, arm))
        for baseline, arm in combinations(self._entered, 2) if pairs else ():
            shared = [each for each in self._entered[arm] if baseline in each.case.arms]
            if shared and (baseline, arm) not in told:
                yield self._speedup(arm, baseline, shared, self._rule)

    def ranking(self) -> OverallRanking | None:
        """Among the arms that have not failed, and worked on every case that any two did."""
        alive = (each for each in self.contests if each.case.working_arms)
        known = [(each, gains(each.case, self.quantity)) for each in alive]
        known = [(contest, own) for contest, own in known if len(own) > 1]
        thick = [each for each in known if self._has_enough_blocks(each[0].case, len(known))]
        if self._is_paired and 2 * len(thick) > len(known):  # one thin case would tie every arm
            known = thick
        arms = [arm for arm in self._entered if all(arm in own for _, own in known)]
        arms = [arm for arm in arms if arm not in self._failed]
        if not known or len(arms) < 2:
            return None
        contests = [contest for contest, _ in known]

        def beats(winner: str, loser: str) -> bool:
            arm, other = (winner, loser) if loser == arms[0] else (loser, winner)
            interval, used = self._interval(arm, other, contests, self._rule)
            # Ahead on some of the cases is not ahead on all of them together.
            verdict = self._rule.verdict(interval) if len(used) == len(contests) else None
            return verdict == ("faster" if arm == winner else "slower")

        order = sorted(arms, key=lambda arm: -fmean(own[arm] for _, own in known))
        only = rank_on(*contests[0][1:], self.quantity) if len(contests) == 1 else None
        if only and self._failed.isdisjoint(only.order):
            order, best = only.order, only.best
        else:
            best = unbeaten(order, arms[0], beats) if self._is_paired else []
        lead = None
        if len(best) == 1 and len(order) > 2:
            rule = replace(self._rule, alpha=self._rule.alpha / self.pairs_per_share)
            lead = self._speedup(order[0], order[1], contests, rule)
        return OverallRanking(
            metric=self.quantity.metric,
            cases=len(contests),
            order=order,
            best=best,
            left_out=_others(self.contests, contests),
            lead=lead,
        )

    def _speedup(self, arm: str, baseline: str, contests: Sequence[Contest], rule: Rule) -> Overall:
        # In a multirun of unlike sweeps, another job's margin is not this arm's.
        rule = replace(rule, margin=min(each.manifest.plan.margin for each in contests))
        interval, used = self._interval(arm, baseline, contests, rule)
        low, high = interval.bounds if self._is_paired else (None, None)
        verdict = rule.verdict(interval) if self._is_paired else "unpaired"
        has_failed = arm in self._failed or all(arm in each.case.retired for each in contests)
        return Overall(
            baseline=baseline,
            arm=arm,
            metric=self.quantity.metric,
            cases=len(used),
            speedup=interval.estimate if used else None,
            low=low,
            high=high,
            verdict="failed" if has_failed else verdict,
            alpha=rule.alpha,
            left_out=_others(contests, used),
        )

    def _interval(
        self, arm: str, baseline: str, contests: Sequence[Contest], rule: Rule
    ) -> tuple[LogInterval, list[Contest]]:
        """And the cases behind it. One with too few blocks would take away every bound."""
        alpha, single_look = rule.alpha, rule.is_fixed
        found = [(c, own) for c in contests if (own := c.estimate(arm, baseline, self.quantity))]
        if not found:
            return LogInterval(0.0, math.inf), []
        bounded = [f for f in found if is_bounded(f[1], alpha, len(found), single_look=single_look)]
        used = bounded if self._is_paired and 2 * len(bounded) > len(found) else found
        estimates = [estimate for _, estimate in used]
        interval = overall_interval(
            estimates,
            alpha,
            len(found),
            single_look=single_look,
            are_independent=_share_no_process([contest for contest, _ in used]),
        )
        return interval, [contest for contest, _ in used]

    def _has_enough_blocks(self, case: CaseTally, case_count: int) -> bool:
        blocks, rule = Estimate(0, 0, len(case.blocks)), self._rule
        return is_bounded(blocks, rule.alpha, case_count, single_look=rule.is_fixed)


def _share_no_process(contests: Sequence[Contest]) -> bool:
    """Tests that run on one loading of a model share its luck."""
    sharing = [each for each in contests if each.manifest.plan.tests_per_process != "one"]
    return len({case_key(each.params | {"test": ""}) for each in sharing}) == len(sharing)


def _others(contests: Sequence[Contest], used: Sequence[Contest]) -> list[Params]:
    cases = {each.case for each in used}
    return [each.params for each in contests if each.case not in cases]
