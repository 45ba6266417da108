"""The picture of the answer: each arm over all cases, the best first."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from orchestrator.analysis.matrix import Test
from orchestrator.reports.formatting import joined
from orchestrator.reports.html.forest import (
    BASELINE_CELLS,
    Forest,
    Line,
    Mark,
    cells_of,
    mark_of,
    of_ratios,
)
from orchestrator.reports.html.parts import Caption, Part, Section
from orchestrator.reports.html.subject import Subject, kind_title
from orchestrator.reports.sheet import Cell, Header, Heading
from orchestrator.vocabulary import counted

PLACE = 10
_MOST_ARMS = 24
_MOST_KINDS = 4
_OF_SPEEDUPS = Caption(
    "A marker is the geometric mean over the cases, and a line its interval. The arms that none is "
    "shown to beat are highlighted."
)
_OF_SHARES = Caption(
    "Each arm against the best arm of each case. A marker is the geometric mean over the cases on "
    "which the arm has a value, and a line runs from its worst case to its best."
)


def section(subject: Subject) -> Section | None:
    if sums_up(subject):
        parts = [part for metric in subject.by_metric for part in _speedups(subject, metric)]
        return Section("overall", "Overall", [*parts, _OF_SPEEDUPS])
    kinds = _contested_tests(subject)
    if subject.result.overall or not 0 < len(kinds) <= _MOST_KINDS:
        return None
    parts = [part for title, tests in kinds.items() for part in _shares(subject, title, tests)]
    return Section("overall", "Overall", [*parts, _OF_SHARES])


def sums_up(subject: Subject) -> bool:
    """Whether there are several cases, or more arms than one can take in."""
    rows = subject.result.overall
    return any(row.cases > 1 for row in rows) or len({row.arm for row in rows}) > _MOST_ARMS


def _speedups(subject: Subject, metric: str) -> Iterator[Part]:
    result, words = subject.result, subject.words[metric]
    rows = [row for row in result.overall if row.metric == metric]
    if not any(row.speedup for row in rows):
        return
    best = next((own.best for own in result.overall_rankings if own.metric == metric), [])
    most = max(row.cases for row in rows)
    by_baseline: dict[str, list[Line]] = {}
    for row in rows:
        look, base = subject.looks[row.arm], subject.looks[row.baseline]
        first = Line(base.name, base.shade, Mark(1.0), BASELINE_CELLS, row.baseline in best)
        name = look.name + f" ({counted(row.cases, 'case')})" * (0 < row.cases < most)
        line = Line(name, look.shade, mark_of(row), cells_of(row, words), row.arm in best)
        by_baseline.setdefault(base.name, [first]).append(line)
    groups, rest = [], 0
    for name, lines in by_baseline.items():
        groups.append((f"against {name}" * (len(by_baseline) > 1), _best_first(lines)))
        rest += len(lines[_MOST_ARMS:])
    headers = [Header(f"over {most:,} cases" if most > 1 else "change", is_number=True)]
    yield Heading(subject.metric_title(metric))
    yield of_ratios(words, list(by_baseline), headers, groups, result.margin)
    yield from _left_out(rest)


def _contested_tests(subject: Subject) -> dict[str, list[Test]]:
    """By kind, such as pp and tg, which have different winners. One test makes no mean."""
    kinds: dict[str, list[Test]] = {}
    for metric, matrix in subject.matrices.items():
        for test in (test for row in matrix.rows for test in row.tests):
            if sum(bool(row.value) for row in test.by_arm.values()) > 1:
                kinds.setdefault(joined(subject.metric_title(metric), kind_title(test)), []).append(
                    test
                )
    return kinds if any(len(tests) > 1 for tests in kinds.values()) else {}


def _shares(subject: Subject, title: str, tests: Sequence[Test]) -> Iterator[Part]:
    """Where there are no blocks to give intervals, as in other programs' files."""
    shares: dict[str, list[float]] = {}
    leads: dict[str, int] = {}
    for test in tests:
        rows = [row for row in test.by_arm.values() if row.value]
        speeds = {
            row.arm: (row.value or 1) ** (1 if row.better == "higher" else -1) for row in rows
        }
        fastest = max(speeds.values())
        for arm, speed in speeds.items():
            shares.setdefault(arm, []).append(speed / fastest)
        for arm in subject.best_set(rows[0].case, rows[0].metric):
            leads[arm] = leads.get(arm, 0) + 1

    def line(arm: str, own: list[float]) -> Line:
        look, mean, missing = subject.looks[arm], geometric_mean(own), len(tests) - len(own)
        cells = [
            Cell(f"{mean:.0%} of the best", "best"),
            Cell(f"best or tied on {leads[arm]:,}" if arm in leads else ""),
            Cell(f"no value on {missing:,}" if missing else "", "bad"),
        ]
        return Line(look.name, look.shade, Mark(mean, min(own), max(own)), cells)

    lines = _best_first([line(arm, own) for arm, own in shares.items()])
    headers = [Header(f"over {counted(len(tests), 'case')}", True), Header(""), Header("")]
    yield Heading(title)
    yield Forest("arm", "against the best; right is better", headers, [("", lines)])
    yield from _left_out(len(shares) - len(lines))


def _best_first(lines: Sequence[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: -line.mark.at if line.mark else 0)[:_MOST_ARMS]


def _left_out(count: int) -> Iterator[Caption]:
    if count:
        yield Caption(f"Left out: {counted(count, 'arm')} further behind.")
