"""The answer in plain words: the best arm, its ties, the overall gain, and what failed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import geometric_mean
from typing import NamedTuple

from orchestrator.analysis.matrix import build_matrix
from orchestrator.analysis.notes import ACROSS_DEVICES
from orchestrator.analysis.result import Comparison, Overall, OverallRanking, Result
from orchestrator.reports.bisection import Story
from orchestrator.reports.depths import depth_story
from orchestrator.reports.formatting import (
    case_title,
    quantity,
    share_text,
    shared_params,
    status_text,
)
from orchestrator.reports.menu_table import menu_advice
from orchestrator.reports.rows import has_pairs
from orchestrator.reports.search import search_answer
from orchestrator.reports.wording import Wording, labels, listed, wordings
from orchestrator.vocabulary import case_key, counted

_MOST_GAINS_TOLD = 3
# Estimates further apart are unbeaten for lack of data, and would not read as a tie.
_WIDEST_TIE = 1.1
_LONGEST_COMMAND = 40
_MOST_FAILURES_TOLD = 3


def answer(result: Result) -> list[str]:
    """Whole sentences of plain text, the most important first."""
    if result.bisection:
        return Story(result).answer()
    if all(row.status != "ok" for row in result.measurements):
        return ["Nothing could be measured."]
    if sentences := list(search_answer(result)):
        return sentences
    words = wordings(result)
    judged = dict.fromkeys(row.metric for row in result.comparisons if row.speedup)
    sentences = [text for name in judged for text in _Story(result, words[name]).sentences()]
    if any(note.kind == ACROSS_DEVICES for note in result.notes):
        sentences += ["The arms ran on different devices."] * bool(sentences)
    sentences = sentences or list(depth_story(result)) or [_without_comparisons(result)]
    return [*sentences, *_failures(result), *menu_advice(result)]


class _Mean(NamedTuple):
    """In place of an overall row, where there are no blocks to give it an interval."""

    baseline: str
    arm: str
    cases: int
    speedup: float
    verdict: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class _Story:
    """Of one metric."""

    result: Result
    words: Wording

    @cached_property
    def _names(self) -> dict[str, str]:
        return labels(self.result)

    def _name(self, arm: str) -> str:
        """`ab` labels an arm `A: its command`, which would break up a sentence."""
        label = self._names.get(arm, arm)
        if (command := label.removeprefix(f"{arm}: ")) == label:
            return label
        return f"{arm} ({command})" if len(command) <= _LONGEST_COMMAND else arm

    @cached_property
    def _is_race(self) -> bool:
        return any(row.stop_reason == "raced_out" for row in self.result.comparisons)

    @cached_property
    def _comparisons(self) -> dict[tuple[str, str], list[Comparison]]:
        """By arm and baseline."""
        found: dict[tuple[str, str], list[Comparison]] = {}
        for row in self.result.comparisons:
            if row.metric == self.words.metric and row.stage is None and row.speedup:
                found.setdefault((row.arm, row.baseline), []).append(row)
        return found

    @cached_property
    def _gains(self) -> list[Overall | _Mean]:
        """The largest first."""
        own = (row for row in self.result.overall if row.metric == self.words.metric)
        rows: list[Overall | _Mean] = [row for row in own if row.speedup]
        rows = rows or [_mean(each) for each in self._comparisons.values()]
        if has_pairs(self.result):  # each arm's first row is against the baseline
            rows = list({row.arm: row for row in reversed(rows)}.values())
        return sorted(rows, key=lambda row: -(row.speedup or 0))

    @cached_property
    def _unrelated_gains(self) -> list[Overall | _Mean]:
        """The largest of each sweep, where a multirun has several that share no arm."""
        baselines = {row.arm: row.baseline for row in self._gains}
        largest: dict[str, Overall | _Mean] = {}
        for row in self._gains:
            largest.setdefault(row.baseline, row)
        shares_an_arm = any(baselines.get(a) != b or b in baselines for a, b in self._comparisons)
        return [] if shares_an_arm else list(largest.values())

    def sentences(self) -> Iterator[str]:
        own = (row for row in self.result.overall_rankings if row.metric == self.words.metric)
        ranking = next(own, None)
        if ranking and ranking.best and len(self._gains) > 1:
            yield self._best(ranking)
            by_arm = {row.arm: row for row in self._gains}
            told = [by_arm[arm] for arm in ranking.best if arm in by_arm]
            told = told[: 1 if self._is_race else _MOST_GAINS_TOLD]
            # Where the baseline is the best, the runner-up shows by how much.
            told = told or [by_arm[arm] for arm in ranking.order if arm in by_arm][:1]
            yield from map(self._gain, told)
            lead = ranking.lead
            if lead and lead.verdict == "faster" and by_arm.keys() >= {lead.arm, lead.baseline}:
                second = f"the runner-up, {self._name(lead.baseline)}"
                yield f"It {self.words.against(lead, second)}."
            yield from self._left_out(told)
            yield from self._other_winners(ranking.best)
        elif len(self._unrelated_gains) > 1:
            yield from map(self._gain, self._unrelated_gains[:_MOST_GAINS_TOLD])
            if untold := len(self._unrelated_gains[_MOST_GAINS_TOLD:]):
                yield f"The table has the comparisons with {untold:,} more of the baselines."
        elif self._gains:
            yield self._gain(self._gains[0])
            yield from self._case_by_case(self._gains[0])
            yield from self._left_out(self._gains[:1])
            if len(self._gains) > 1:
                yield from self._other_winners([])

    def _best(self, ranking: OverallRanking) -> str:
        best, *ties = (self._name(arm) for arm in ranking.best)
        title = self.words.superlative + (" overall" if ranking.cases > 1 else "")
        if len(ranking.order) <= len(self._gains):
            title += f", of the {len(ranking.order):,} arms that worked on every case"
        if not ties:
            return f"{best} is {title}."
        if self._is_race:
            rivals = listed(ties) if len(ties) < _MOST_GAINS_TOLD else f"{len(ties):,} other arms"
            return f"{best} leads the race, which does not rule out {rivals} as {title}."
        if len(ranking.best) == len(ranking.order):
            return f"No arm is shown to be {title}; {best} has the best estimate."
        speedups = {row.arm: row.speedup or 1 for row in self._gains}
        own = [speedups.get(arm, 1) for arm in ranking.best]
        if max(own) > _WIDEST_TIE * min(own):
            return f"{best} leads, but the data do not yet rule out {listed(ties)} as {title}."
        return f"{listed([best, *ties])} are {title}: the data do not tell them apart."

    def _gain(self, row: Overall | _Mean) -> str:
        arm, baseline = (self._name(name) for name in (row.arm, row.baseline))
        fact = f"{arm} {self.words.against(row, baseline)}"
        over = f"Over {row.cases:,} cases, " if row.cases > 1 else ""
        caveat = {
            "same": f", which is the same to within {share_text(self.result.margin)}",
            "failed": ", but only where it worked",
            "undecided": ", but it is undecided whether they differ",
            "unpaired": ", but they were not interleaved, so drift may explain it",
        }
        return f"{over}{fact}{caveat.get(row.verdict, '')}."

    def _case_by_case(self, row: Overall | _Mean) -> Iterator[str]:
        rows = self._comparisons.get((row.arm, row.baseline), [])
        counts = Counter(each.verdict for each in rows).most_common()
        if len(rows) > 1 and counts[0][0] != "unpaired":
            said = [self.words.verdict(v).replace("same", "the same") for v, _ in counts]
            parts = [f"{word} on {n:,}" for word, (_, n) in zip(said, counts, strict=True)]
            every = f"{said[0]} on {'both' if len(rows) == 2 else 'all of them'}"
            yield f"Case by case, it is {listed(parts) if len(parts) > 1 else every}."

    def _left_out(self, rows: Sequence[Overall | _Mean]) -> Iterator[str]:
        cases = {case_key(c): c for row in rows if isinstance(row, Overall) for c in row.left_out}
        if cases:
            shared = shared_params(row.case for row in self.result.measurements)
            titles = [f"[{case_title(case, shared)}]" for case in cases.values()]
            yield f"That leaves out {listed(titles)}, where an arm failed or had too few blocks."

    def _other_winners(self, best: Sequence[str]) -> Iterator[str]:
        """On the cases where none of these is in the best set."""
        rankings = [row for row in self.result.rankings if row.metric == self.words.metric]
        lost = [row.best for row in rankings if row.best and set(best).isdisjoint(row.best)]
        if lost and len(rankings) > 1:
            leads = Counter(arms[0] for arms in lost).most_common()
            parts = [f"{self._name(arm)} on {count:,}" for arm, count in leads]
            opening = f"On {counted(len(lost), 'case')}, another arm" if best else "Case by case,"
            yield f"{opening} {'leads' if best else 'these lead'}: {listed(parts)}."


def _mean(rows: Sequence[Comparison]) -> _Mean:
    first = rows[0]
    speedup = geometric_mean(row.speedup for row in rows if row.speedup)
    if len(rows) == 1:
        return _Mean(first.baseline, first.arm, 1, speedup, first.verdict, first.low, first.high)
    is_unpaired = any(row.verdict == "unpaired" for row in rows)
    return _Mean(first.baseline, first.arm, len(rows), speedup, "unpaired" if is_unpaired else "")


def _failures(result: Result) -> Iterator[str]:
    names, main = labels(result), result.measurements[0].metric
    rows = [row for row in result.measurements if row.stage is None and row.metric == main]
    case_counts = Counter(row.arm for row in rows)
    failed = Counter((row.arm, str(row.status)) for row in rows if row.status != "ok")
    alike: dict[tuple[str, int, int], list[str]] = {}
    for (arm, status), count in failed.items():
        alike.setdefault((status, count, case_counts[arm]), []).append(names[arm])
    if len(alike) > _MOST_FAILURES_TOLD:
        arms = [names[arm] for arm in dict.fromkeys(arm for arm, _ in failed)]
        yield f"{listed(arms)} gave no result on some cases."
        return
    for (status, count, total), arms in alike.items():
        where = f" on {count:,} of {total:,} cases" if count < total else ""
        where = " on every case" if count == total > 1 else where
        what = {"incomplete": "did not get to run{}", "unsupported": "cannot run{}"}
        ending = what.get(status, f"failed{{}} ({status_text(status)})").format(where)
        yield f"{listed(arms)} {ending}."


def _without_comparisons(result: Result) -> str:
    names, main = labels(result), result.measurements[0].metric
    working = [row for row in result.measurements if row.status == "ok" and row.stage is None]
    working = [row for row in working if row.metric == main] or working
    if len(working) == 1:
        verb = "takes" if working[0].unit == "s" else "reaches"
        return f"{names[working[0].arm]} {verb} {quantity(working[0])}."
    tests = [test for row in build_matrix(result).rows for test in row.tests]
    contested = [
        test.leader
        for test in tests
        if test.leader and sum(row.status == "ok" for row in test.by_arm.values()) > 1
    ]
    if not contested:
        return (
            f"{counted(len(working), 'value')} were measured, and no case has two arms to compare."
        )
    cases = counted(len(contested), "case")
    caveat = "the arms were not interleaved, so drift may explain small leads"
    if all(row.blocks for row in working):  # a matrix without the baseline, or several sweeps
        caveat = "no verdict compares these arms, so small leads may be chance"
    if not (clear := Counter(leader.arm for leader in contested if not leader.ties)):
        return f"No arm leads by more than the noise on {cases}; {caveat}."
    [(arm, count)] = clear.most_common(1)
    tied = sum(arm in (leader.arm, *leader.ties) for leader in contested) - count
    more = f", and is tied for the lead on {tied:,} more" * bool(tied)
    return f"{names[arm]} leads on {count} of {cases}{more}; {caveat}."
