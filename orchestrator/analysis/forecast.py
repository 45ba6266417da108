"""A guess at the time that a running sweep still needs."""

import math

from orchestrator.analysis.stopping import (
    comparison_rule,
    is_finished,
    is_settled,
    min_blocks,
    running_comparisons,
)
from orchestrator.analysis.tally import CaseTally, Tally


class Forecast:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._rule = comparison_rule(tally.manifest)
        self._changed = {key: case for key, case in tally.cases.items() if case.blocks}
        self._seconds_left: dict[str, float] = {}
        self._finished: set[str] = set()
        self.case_count = len(tally.cases)

    @property
    def finished_count(self) -> int:
        return len(self._finished)

    def update(self, case: CaseTally) -> None:
        """Cheap: the guess itself waits until someone asks."""
        self._changed[case.case.key] = case

    def seconds_left(self) -> float | None:
        """None until a first block has shown what blocks cost."""
        while self._changed:
            key, case = self._changed.popitem()
            if not case.blocks:
                continue
            if is_finished(case, self._tally.manifest):
                self._finished.add(key)
                self._seconds_left[key] = 0.0
            elif self._tally.manifest.plan.search and self._tally.manifest.budget_s:
                share_s = self._tally.manifest.budget_s / self.case_count
                self._seconds_left[key] = max(share_s - case.spent_s, 0)
            else:
                self._seconds_left[key] = self._blocks_left(case) * case.spent_s / len(case.blocks)
        if not self._seconds_left:
            return None
        spent = self._tally.spent_s
        known = sum(self._seconds_left.values())
        total = (spent + known) * self.case_count / len(self._seconds_left)
        return max(min(total, self._tally.manifest.budget_s or math.inf) - spent, 0.0)

    def _blocks_left(self, case: CaseTally) -> int:
        needed = [min_blocks(self._tally.manifest), len(case.blocks) + 1]
        for rule, ratios in running_comparisons(case, self._tally.manifest):
            if rule.is_fixed:
                break
            if not is_settled(rule, ratios):
                more = rule.blocks_needed(ratios.logs, ratios.variance_floor, precise=True)
                needed.append(more or (rule.max_blocks if rule.precision else 0))
        return max(min(max(needed), self._rule.max_blocks) - len(case.blocks), 1)
