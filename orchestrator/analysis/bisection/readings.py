"""What the search needs of a step's journal."""

from collections.abc import Sequence

from orchestrator.analysis.bisection.search import Readings
from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.tally import Tally
from orchestrator.stats.rounds import trimmed


class StepReader:
    """Keeps up block by block, since the search asks after each."""

    def __init__(self, tally: Tally, commits: Sequence[int]) -> None:
        [self.case] = tally.cases.values()
        self._quantity = Quantity(tally.manifest.judged[0])
        self._commits = dict(zip(self.case.arms, commits, strict=True))
        self._readings = Readings()
        self._blocks_read = 0

    def read(self) -> Readings:
        case, own = self.case, self._readings
        first, *others = case.arms
        for block in case.blocks[self._blocks_read :]:
            rounds = [block.logs(arm, first, self._quantity) for arm in others]
            if all(rounds):
                own.last.append(trimmed(rounds[-1]).mean)
                own.middle += (trimmed(each).mean for each in rounds[:-1])
        self._blocks_read = len(case.blocks)
        own.variance_floor = case.series(others[-1], first, self._quantity).variance_floor
        own.failed = {self._commits[arm] for arm in case.retired}
        return own
