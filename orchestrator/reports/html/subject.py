"""What a page is about, with what several of its sections need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.analysis.matrix import Matrix, Test, build_matrix
from orchestrator.analysis.result import Result
from orchestrator.analysis.source import Source
from orchestrator.reports import formatting
from orchestrator.reports.html.looks import Look, looks
from orchestrator.reports.html.parts import Legend
from orchestrator.reports.rows import Sort
from orchestrator.reports.wording import Wording, labels, wordings
from orchestrator.vocabulary import Params, case_key

_KINDS = {"pp": "pp: prompt processing", "tg": "tg: token generation"}


def kind_title(test: Test) -> str:
    return _KINDS.get(test.kind, test.kind)


@dataclass(frozen=True)
class Subject:
    source: Source
    sort: Sort = "config"
    matrix: Matrix | None = None
    """The one that the user asked for."""

    @property
    def result(self) -> Result:
        return self.source.result

    @cached_property
    def looks(self) -> dict[str, Look]:
        return looks(labels(self.result))

    @cached_property
    def words(self) -> dict[str, Wording]:
        return wordings(self.result)

    @cached_property
    def by_metric(self) -> dict[str, Result]:
        """The result, cut into one for each metric."""
        result = self.result
        return {
            metric: result.model_copy(
                update={
                    "measurements": [row for row in result.measurements if row.metric == metric],
                    "comparisons": [row for row in result.comparisons if row.metric == metric],
                }
            )
            for metric in dict.fromkeys(row.metric for row in result.measurements)
        }

    @cached_property
    def matrices(self) -> dict[str, Matrix]:
        return {metric: build_matrix(own) for metric, own in self.by_metric.items()}

    @cached_property
    def arms_tried(self) -> dict[str, set[str]]:
        """By the key of a case, whether or not they worked."""
        found: dict[str, set[str]] = {}
        for row in self.result.measurements:
            found.setdefault(case_key(row.case), set()).add(row.arm)
        return found

    @cached_property
    def _unbeaten(self) -> dict[tuple[str, str], list[str]]:
        return {(case_key(own.case), own.metric): own.best for own in self.result.rankings}

    def unbeaten(self, case: Params, metric: str) -> Sequence[str]:
        """The best set. Only arms that were interleaved have one."""
        return self._unbeaten.get((case_key(case), metric), ())

    @cached_property
    def _leaders(self) -> dict[tuple[str, str], list[str]]:
        tests = (test for own in self.matrices.values() for row in own.rows for test in row.tests)
        led = ((test.by_arm[test.leader.arm], test.leader) for test in tests if test.leader)
        return {(case_key(row.case), row.metric): [own.arm, *own.ties] for row, own in led}

    def best_set(self, case: Params, metric: str) -> Sequence[str]:
        """Or, where there is none, the matrix's leader and what is tied with it."""
        return self.unbeaten(case, metric) or self._leaders.get((case_key(case), metric), ())

    @cached_property
    def _shared(self) -> Params:
        return formatting.shared_params(row.case for row in self.result.measurements)

    def case_title(self, case: Params) -> str:
        """Without what the page's title says."""
        return formatting.case_title(case, self._shared)

    def metric_title(self, metric: str) -> str:
        """Empty if there is no other."""
        return self.words[metric].noun if len(self.by_metric) > 1 else ""

    def legend(self, arms: Iterable[str]) -> Legend:
        shown = set(arms)
        return Legend([look for arm, look in self.looks.items() if arm in shown])
