"""When a case needs no more blocks."""

from collections.abc import Iterator

from orchestrator.analysis.blocks import Quantity, Series
from orchestrator.analysis.race import is_racing
from orchestrator.analysis.search import is_searching
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.journal.records import Manifest
from orchestrator.spec.plan import MOST_REPETITIONS
from orchestrator.stats.rounds import fewest_loadings
from orchestrator.stats.rule import Rule

_NEVER_REACHED = 1e-12


def comparison_rule(manifest: Manifest, parts: int = 1) -> Rule:
    """Each planned pair of arms gets an equal share of α, which its metrics and stages split."""
    return _rule(manifest, manifest.plan.alpha / max(1, manifest.comparison_count) / parts)


def measurement_rule(manifest: Manifest) -> Rule:
    """For an arm's own value, from which no verdict is drawn."""
    return _rule(manifest, manifest.plan.alpha)


def _rule(manifest: Manifest, alpha: float) -> Rule:
    plan = manifest.plan
    most, precision = plan.most_blocks(len(manifest.arms)), plan.precision
    if extension := manifest.extension:
        most, precision = MOST_REPETITIONS, _NEVER_REACHED if extension.narrows else precision
    return Rule(alpha, plan.margin, plan.min_blocks, most, precision, plan.has_rounds)


def comparisons_of(case: CaseTally, arm: str, manifest: Manifest) -> Iterator[tuple[Rule, Series]]:
    baseline = case.baseline
    judged = case.judged(arm, baseline)
    rule = comparison_rule(manifest, len(judged))
    return ((rule, case.series(arm, baseline, quantity)) for quantity in judged)


def running_comparisons(case: CaseTally, manifest: Manifest) -> Iterator[tuple[Rule, Series]]:
    return (each for arm in case.running_arms[1:] for each in comparisons_of(case, arm, manifest))


def is_settled(rule: Rule, ratios: Series) -> bool:
    return rule.is_settled(rule.interval(ratios.logs, ratios.variance_floor))


def min_blocks(manifest: Manifest) -> int:
    plan = manifest.plan
    if not plan.has_rounds:
        return plan.min_blocks
    rule = comparison_rule(manifest, len(manifest.judged))
    return min(max(plan.min_blocks, fewest_loadings(rule.alpha)), rule.max_blocks)


def has_min_blocks(case: CaseTally, manifest: Manifest) -> bool:
    return len(case.blocks) - max(case.revived_at, case.confirmed_from) >= min_blocks(manifest)


def is_done(case: CaseTally, arm: str, manifest: Manifest) -> bool:
    """Where blocks have rounds, an arm may have been in only some of its case's blocks."""
    fewest = min_blocks(manifest) if manifest.plan.has_rounds else 0
    return all(
        ratios.logs.count >= fewest and is_settled(rule, ratios)
        for rule, ratios in comparisons_of(case, arm, manifest)
    )


def is_finished(case: CaseTally, manifest: Manifest) -> bool:
    rule = measurement_rule(manifest)
    arms = case.running_arms
    if is_searching(case, manifest):
        return False
    if manifest.plan.search and not any(map(case.is_eligible, arms)):  # nothing is left to confirm
        return True
    if focus := manifest.focus:
        return not set(arms).intersection(focus.get(case.case.key, ())) or (
            len(case.blocks) - case.counts_from >= rule.max_blocks
        )
    if not arms or len(case.blocks) - case.counts_from >= rule.max_blocks:
        return True
    if not has_min_blocks(case, manifest) or (is_racing(case, manifest) and len(arms) > 1):
        return False
    if len(arms) == 1:
        wholes = (case.series(arms[0], quantity=Quantity(name)) for name in manifest.judged)
        return all(rule.is_precise(rule.interval(s.logs, s.variance_floor)) for s in wholes)
    return all(is_done(case, arm, manifest) for arm in arms[1:])


def is_over(tally: Tally) -> bool:
    cases = tally.cases.values()
    if tally.view:  # it lacks the blocks that would tell, so only plain signs count
        enough = min(tally.manifest.plan.min_blocks, measurement_rule(tally.manifest).max_blocks)
        alive = (case for case in cases if case.working_arms)
        return tally.is_out_of_budget or all(len(case.blocks) >= enough for case in alive)
    return tally.is_out_of_budget or all(is_finished(case, tally.manifest) for case in cases)
