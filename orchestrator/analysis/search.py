"""`plan.search`: try a few of many arms, then confirm the best of them on fresh blocks.

As after a race, the blocks that chose the leader do not count towards its speedup. So the search
is free to guess, and only one comparison in each case needs a share of α.
"""

import math
from collections.abc import Iterator
from statistics import fmean, median
from typing import TYPE_CHECKING

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest, RaceStep
from orchestrator.stats.rounds import trimmed
from orchestrator.vocabulary import Params

if TYPE_CHECKING:
    from orchestrator.search.choice import Evidence

# The cost of a choice grows with the cube of the readings.
_MOST_BLOCKS = 100
_FEWEST_NEW, _MOST_NEW = 2, 5
_BLOCKS_AIMED_AT = 12
_TRIED_IN_VAIN = 60
_LARGE_GAIN = 0.2
# The blocks that confirming takes, and its least share of the budget.
_FOR_A_LARGE_GAIN, _FOR_A_SMALL_GAIN = (7, 0.15), (14, 0.35)
_MOST_SHARE_CONFIRMING = 0.5
# The very first job may have found a cold cache, and every estimate is set against the baseline.
_BLOCKS_WITH_BASELINE = 2


def is_searching(case: CaseTally, manifest: Manifest) -> bool:
    """Also once a leader has failed, or has passed a limit: the next best then takes its place."""
    if not manifest.plan.search or (case.leader and case.is_eligible(case.leader)):
        return False
    tried = case.tried_arms
    if any(case.is_eligible(arm) for arm in tried if arm != case.arms[0]):
        return True
    tried.update(filter(case.passed_limits, case.loads))  # also in a block that was broken off
    return len(tried) < min(len(case.space), _TRIED_IN_VAIN)


class Searcher:
    """Of one case."""

    def __init__(self, case: CaseTally, manifest: Manifest) -> None:
        from orchestrator.search.choice import Search
        from orchestrator.search.space import Space

        self._case, self._manifest = case, manifest
        arms = {arm.name: arm for arm in manifest.arms}
        settings = [{"": arms[name].backend, **arms[name].varied} for name in case.space]
        usual = [_first_values(manifest, arms[name].backend) for name in case.space]
        self._search = Search(Space(settings, usual), manifest.seed)
        self._places = {name: place for place, name in enumerate(case.space)}
        self._share_s = (manifest.budget_s or math.inf) / len(manifest.cases)
        self._confirming_s = 0.0

    def next_move(self) -> list[str] | RaceStep:
        """The arms of the next block, or the step that ends the search."""
        case, names = self._case, self._case.space
        advice = self._search.advise(self._evidence(), self._block_size(), self._progress())
        arms = [names[place] for place in advice.block]
        if advice.leader is not None:
            self._confirming_s = self._time_to_confirm(arms[0], advice.gains.get(advice.leader, 0))
        if advice.leader is not None and (advice.is_exhausted or self._progress() >= 1):
            gains = {names[place]: round(gain, 4) for place, gain in advice.gains.items()}
            return RaceStep(dropped=[], leader=arms[0], log_speedups=gains)
        is_due = len(case.blocks) - case.revived_at < _BLOCKS_WITH_BASELINE
        return [*names[: is_due and names[0] not in case.retired], *arms] or names[:1]

    @property
    def seconds_left(self) -> float:
        return self._share_s - self._confirming_s - self._case.spent_s

    def _block_size(self) -> int:
        """Each block spends a trial on the leader, but few blocks give few chances to learn."""
        trials_s = [seconds for _, _, seconds in self._trials()]
        if not trials_s:
            return _FEWEST_NEW
        affordable = self._share_s / _BLOCKS_AIMED_AT / max(fmean(trials_s), 1e-9)
        return int(min(max(affordable, _FEWEST_NEW), _MOST_NEW))

    def _evidence(self) -> "Evidence":
        from orchestrator.search.choice import Evidence, Reading

        case, places = self._case, self._places
        judged = Quantity(self._manifest.judged[0])
        readings = []
        for number, arm, seconds in self._trials():
            cost = trimmed(case.blocks[number].logs(arm, None, judged)).mean
            readings.append(Reading(places[arm], number, -cost, seconds))
        loads = [
            {places[arm]: own[name] for arm, own in case.loads.items() if name in own}
            for name in self._manifest.plan.limits
        ]
        return Evidence(readings, [places[arm] for arm in case.retired], loads)

    def _trials(self) -> Iterator[tuple[int, str, float]]:
        """The block, the arm and the seconds of each."""
        blocks = self._case.blocks
        # The first block's set-up has paid for things that are done once.
        set_up_s = median([b.set_up_s / len(b.worked | b.failed) for b in blocks[1:]] or [0])
        for number, block in enumerate(blocks):
            for arm, seconds in block.visiting_s.items():
                yield number, arm, set_up_s + seconds

    def _progress(self) -> float:
        """1 once only the time for confirming is left, to the nearest trial."""
        case = self._case
        most = min(self._manifest.plan.max_blocks, _MOST_BLOCKS)
        trial_s = median([seconds for _, _, seconds in self._trials()] or [0])
        by_time = (case.spent_s + trial_s) / (self._share_s - self._confirming_s)
        return min(max(by_time, (len(case.blocks) - case.revived_at) / most), 1)

    def _time_to_confirm(self, leader: str, gain: float) -> float:
        trials = list(self._trials())
        pair_s = sum(
            median([seconds for _, own, seconds in trials if own == arm] or [0])
            for arm in (self._case.space[0], leader)
        )
        blocks, share = _FOR_A_LARGE_GAIN if gain > _LARGE_GAIN else _FOR_A_SMALL_GAIN
        planned_s = (self._manifest.plan.budget_s or 0) / len(self._manifest.cases)
        wanted_s = max(blocks * pair_s, share * planned_s)
        return min(wanted_s, _MOST_SHARE_CONFIRMING * planned_s, self._share_s / 2)


def _first_values(manifest: Manifest, backend: str) -> Params:
    axes = manifest.config["vary"] | manifest.config["backends"].get(backend, {}).get("vary", {})
    return {key: values[0] for key, values in axes.items() if isinstance(values, list | tuple)}
