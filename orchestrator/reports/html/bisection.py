"""The sections of a bisection's page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from orchestrator.analysis.result import Bisection
from orchestrator.reports.bisection import Story
from orchestrator.reports.html.forest import Line, Mark, of_ratios
from orchestrator.reports.html.parts import Caption, Part, Section, parts_of, table
from orchestrator.reports.html.sections import failures, repeat, system
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.sheet import Cell, Header

_OF_GOOD = [Cell("GOOD", "dim"), Cell("")]
_ABOUT_LEVELS = Caption(
    "The commits that were measured, the oldest first, with those that are named highlighted. A "
    "hollow marker comes from the search, whose few blocks only choose what to test."
)


class _Size(NamedTuple):
    speedup: float
    low: float | None
    high: float | None


def bisection_sections(subject: Subject) -> list[Section]:
    story = Story(subject.result)
    named = [*story.commits_sheet(), *story.next_steps(subject.source)]
    own = [
        Section("named", "What it found", list(parts_of(named))),
        Section("commits", "Commit by commit", list(_levels(story))),
        Section("steps", "Steps", [table(story.steps_grid())]),
    ]
    shared = (each.section(subject) for each in (failures, system, repeat))
    return [section for section in (*own, *shared) if section and section.parts]


def _levels(story: Story) -> Iterator[Part]:
    own, words, marks = story.bisection, story.words, _marks(story.bisection)
    named, lines = {commit for change in own.changes for commit in change.culprits}, []
    for key, commit in own.commits.items():
        name, mark = f"{commit.short} {commit.subject}", marks.get(key)
        if mark:
            size = _Size(mark.at, mark.low, mark.high)
            cells = [Cell(words.change(size), "best"), Cell(words.interval(size) * bool(size.low))]
            lines.append(Line(name, 0, mark, _OF_GOOD if key == own.good else cells, key in named))
        elif key in own.skipped:
            lines.append(Line(name, 0, None, [Cell("failed", "bad"), Cell("")], key in named))
    if len(marks) > 1:
        forest = of_ratios(words, [story.short(own.good)], [], [("", lines)], story.result.margin)
        headers = [Header("change", is_number=True), Header("interval", is_number=True)]
        yield replace(forest, name_header="commit", headers=headers)
        yield _ABOUT_LEVELS


def _marks(bisection: Bisection) -> dict[str, Mark]:
    """Each commit against GOOD, through the commit that it was measured beside."""
    followed = [(row.arm, row.case) for row in bisection.steps if row.step == bisection.ends]
    marks = {bisection.good: Mark(1.0)}
    for row in (row for row in bisection.steps if (row.arm, row.case) in followed):
        before, commit = row.commits[:2]
        if row.speedup and row.low and before == bisection.good:
            marks[commit] = Mark(row.speedup, row.low, row.high)
        elif row.speedup and before in marks:
            marks.setdefault(commit, Mark(marks[before].at * row.speedup, is_hollow=True))
    return marks
