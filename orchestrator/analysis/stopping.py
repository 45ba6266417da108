"""When a case needs no more blocks."""

from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.rule import Rule


def comparison_rule(manifest: Manifest) -> Rule:
    """Each planned comparison gets an equal share of α, and keeps it."""
    return _rule(manifest, manifest.plan.alpha / max(1, manifest.comparison_count))


def measurement_rule(manifest: Manifest) -> Rule:
    """For an arm's own value, from which no verdict is drawn."""
    return _rule(manifest, manifest.plan.alpha)


def _rule(manifest: Manifest, alpha: float) -> Rule:
    plan = manifest.plan
    most = plan.most_blocks(len(manifest.arms))
    return Rule(alpha, plan.margin, plan.min_blocks, most, plan.precision)


def is_finished(case: CaseTally, manifest: Manifest) -> bool:
    rule = comparison_rule(manifest)
    arms = case.working_arms
    if not arms or len(case.blocks) >= rule.max_blocks:
        return True
    if len(case.blocks) < rule.min_blocks:
        return False
    baseline, *others = arms
    if not others:
        alone, rule = case.series(baseline), measurement_rule(manifest)
        return rule.is_precise(rule.interval(alone.logs, alone.variance_floor))
    ratios = (case.series(arm, baseline) for arm in others)
    return all(rule.is_settled(rule.interval(r.logs, r.variance_floor)) for r in ratios)
