"""What a search ends with: the arm to run, and the confirmation that says so."""

from collections.abc import Sequence

from orchestrator.analysis.result import Comparison, Tuning
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest


def tuning_of(case: CaseTally, manifest: Manifest, comparisons: Sequence[Comparison]) -> Tuning:
    """The baseline is kept unless the leader is shown to beat it, or it is ruled out itself."""
    baseline = case.space[0]
    leader = case.leader if case.leader in case.arms[1:] and case.is_eligible(case.leader) else None
    key = baseline, leader, manifest.judged[0], None
    row = next((r for r in comparisons if (r.baseline, r.arm, r.metric, r.stage) == key), None)
    keeps_baseline = case.is_eligible(baseline) and not (row and row.verdict == "faster")
    chosen = baseline if keeps_baseline else leader
    return Tuning(
        case=case.case.params,
        metric=manifest.judged[0],
        arm=chosen,
        settings=next((arm.varied for arm in manifest.arms if arm.name == chosen), {}),
        command=case.commands.get(chosen or ""),
        baseline=baseline,
        leader=leader,
        **(row.model_dump(include={"speedup", "low", "high", "verdict"}) if row else {}),
        arm_count=len(case.space),
        limits=manifest.plan.limits,
        beyond_limits={arm: names for arm in case.loads if (names := case.passed_limits(arm))},
    )
