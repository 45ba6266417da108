"""A bisection in words: its answer, its steps, and what to do next."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from orchestrator.analysis.result import Bisection, BisectionStep, Culprits, Result
from orchestrator.analysis.source import Source
from orchestrator.reports.bisect_progress import finding_of, subject_of
from orchestrator.reports.formatting import share_text
from orchestrator.reports.sheet import (
    Cell,
    Grid,
    Header,
    Heading,
    Remark,
    Sheet,
    Tone,
    Verbatim,
)
from orchestrator.reports.wording import Wording, listed, wordings
from orchestrator.vocabulary import counted

_PURPOSES = {"ends": "the ends", "search": "search", "confirm": "confirm", "rest": "the rest"}
_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "same": "same", "failed": "bad"}
_MOST_LISTED = 20
_MOST_OF_IT = 0.75


@dataclass(frozen=True)
class Story:
    result: Result

    @property
    def bisection(self) -> Bisection:
        assert self.result.bisection is not None
        return self.result.bisection

    @cached_property
    def words(self) -> Wording:
        metric = self.bisection.metric
        return wordings(self.result).get(metric, Wording(metric, "", "lower"))

    @cached_property
    def _all_ends(self) -> list[BisectionStep]:
        return [row for row in self.bisection.steps if row.purpose == "ends"]

    @cached_property
    def _ends(self) -> BisectionStep:
        return next(row for row in self._all_ends if row.step == self.bisection.ends)

    def short(self, commit: str) -> str:
        return self.bisection.commits[commit].short

    def answer(self) -> list[str]:
        own = self.bisection
        if not own.changes:
            return self._without_a_change()
        ends, words = self._ends, self.words
        is_loss = (ends.speedup or 1) < 1
        noun = "slowdown" if is_loss and words.is_speed else "loss" if is_loss else "gain"
        if len(own.changes) == 1:
            sentences = [f"The {noun} came {self._where(own.changes[0])}"]
            sentences += self._why_a_range(own.changes[0])
        else:
            sentences = [f"The {noun} came in {len(own.changes)} steps, the largest first."]
            sentences += (f"One came {self._where(change)}" for change in own.changes)
        if own.changes[0].step != ends.step:
            whole = f"{self.short(own.bad)} {words.against(ends, self.short(own.good))}"
            found = abs(sum(math.log(change.speedup or 1) for change in own.changes))
            size = abs(math.log(ends.speedup or 1))
            is_partial = found < min(_MOST_OF_IT * size, size - (self.result.margin or 0))
            sentences.append(f"In all, {whole}{', so more may lie elsewhere' * is_partial}.")
        if len(self._all_ends) > 1:
            changed = sum(row.verdict in ("slower", "faster") for row in self._all_ends)
            sentences.append(
                f"This follows {subject_of(ends)}. The ends differ on {changed} of the "
                f"{len(self._all_ends)} pairs of arm and case; only= chooses another."
            )
        return sentences

    def _where(self, change: Culprits) -> str:
        last, before = self.bisection.commits[change.culprits[-1]], self.short(change.before)
        if len(change.culprits) == 1:
            which = f"{'the merge ' * (len(last.parents) > 1)}{last.short} ({last.subject})"
            return f"with {which}, which {self.words.against(change, 'its parent')}."
        return (
            f"within the {len(change.culprits):,} commits {before}..{last.short}: the last "
            f"{self.words.against(change, before)}."
        )

    def _why_a_range(self, change: Culprits) -> Iterator[str]:
        if not (inside := set(change.culprits[:-1])):
            return
        if inside <= set(self.bisection.skipped):
            yield "No one commit can be told, since all but the last of them fail to build or run."
        elif self._unproven:
            suspect = self.short(self._unproven[0].commits[1])
            yield f"The likeliest is {suspect}, but its test ended undecided."
        elif inside.intersection(self.bisection.skipped):
            yield "No one commit could be confirmed, and some of them fail to build or run."
        else:
            yield "No one commit could be confirmed: it may have come little by little."

    @cached_property
    def _unproven(self) -> list[BisectionStep]:
        """The open tests whose estimates are beyond the margin, on the side of the ends."""
        sign = math.copysign(1, (self._ends.speedup or 1) - 1)
        edge = math.log1p(self.result.margin or 0)
        tests = (r for r in self.bisection.steps if r.purpose == "confirm" and not r.failed)
        return [
            r for r in tests if r.verdict == "undecided" and sign * math.log(r.speedup or 1) > edge
        ]

    def _without_a_change(self) -> list[str]:
        own = self.bisection
        good, bad = self.short(own.good), self.short(own.bad)
        if own.outcome == "failed":
            failed = listed([self.short(commit) for commit in own.skipped])
            return [f"No commit is named: both ends must work, and {failed} failed."]
        if own.outcome == "unfinished":
            return [f"No commit is named yet: it stopped after {counted(len(own.steps), 'step')}."]
        why = f"{good} and {bad} could not be told apart within the limits"
        if own.outcome == "same":
            why = f"{good} and {bad} are the same, to within {share_text(self.result.margin)}"
        sentences = [f"No commit is named: {why}."]
        if len(self._all_ends) == 1 and self._all_ends[0].speedup:
            sentences.append(f"By estimate, {bad} {self.words.against(self._all_ends[0], good)}.")
        return sentences

    def commits_sheet(self) -> Sheet:
        """Those that are named."""
        own = self.bisection
        named = [commit for change in own.changes for commit in change.culprits]
        rows = [
            [Cell(each.hash), Cell(each.date), Cell(each.author), Cell(each.subject)]
            for each in map(own.commits.__getitem__, named)
        ]
        headers = [Header("commit"), Header("date", drop_order=1)]
        headers += [Header("author", drop_order=2), Header("subject")]
        return [Grid(headers, [("", rows)])] if 0 < len(rows) <= _MOST_LISTED else []

    def steps_grid(self) -> Grid:
        sections: dict[str, list[list[Cell]]] = {}
        for row in self.bisection.steps:
            shown = row.failed[0] if row.failed else row.commits[1]
            sections.setdefault(subject_of(row) * (len(self._all_ends) > 1), []).append(
                [
                    Cell(f"{row.step} {_PURPOSES[row.purpose]}"),
                    Cell(self.short(shown)),
                    Cell("" if row.failed else self.short(row.commits[0])),
                    Cell(self.words.change(row)),
                    Cell(self.words.interval(row) if row.alpha else ""),
                    Cell(f"{row.blocks:,}" if row.blocks else ""),
                    Cell(finding_of(row, self.words), _TONES.get(row.verdict or "", "dim")),
                ]
            )
        headers = [Header("step"), Header("commit"), Header("against"), Header("change", True)]
        chance = share_text(self.result.alpha)
        sure = f"The chance that any interval misses the truth is at most {chance}."
        headers += [Header("interval", True, meaning=sure), Header("blocks", True, 1)]
        return Grid([*headers, Header("finding")], list(sections.items()), "arm")

    def failures(self) -> Iterator[Remark]:
        rows = (row for row in self.result.measurements if row.status != "ok")
        for row in {row.commit: row for row in rows}.values():
            yield Remark(f"{row.arm}: {row.status}: {row.cause}", "failure", row.excerpt)

    def next_steps(self, source: Source) -> Iterator[Remark | Verbatim]:
        own = self.bisection
        has_range = any(len(change.culprits) > 1 for change in own.changes)
        if source.runs and (own.outcome == "undecided" or (has_range and self._unproven)):
            seconds = math.ceil(max(10, *(2 * run.tally.spent_s for run in source.runs)))
            yield Remark("More time may decide it:", "fact")
            yield Verbatim(
                shlex.join(["orchestrator", "resume", str(source.path), "--more", str(seconds)])
            )
        for change in own.changes:
            merge = own.commits[change.culprits[-1]]
            if (
                len(change.culprits) == 1
                and merge.parents[0] == change.before
                and merge.parents[1:]
            ):
                side = f"{merge.short}^2"
                yield Remark(f"To look inside {merge.short}, give these as GOOD and BAD:", "fact")
                yield Verbatim(f"$(git merge-base {merge.short}^ {side}) {side}")


def bisection_sheet(source: Source, answer_first: bool) -> Sheet:
    story = Story(source.result)
    answer: Sheet = [
        Heading("Answer"),
        *(Remark(sentence, "fact") for sentence in story.answer()),
        *story.commits_sheet(),
        *story.next_steps(source),
    ]
    notes = [Remark(note.text, "warning") for note in source.result.notes]
    steps: Sheet = [Heading("Steps"), story.steps_grid(), *story.failures(), *notes]
    return [*answer, *steps] if answer_first else [*steps, *answer]
