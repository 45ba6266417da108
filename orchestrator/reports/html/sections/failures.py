"""Each kind of failure, with where it happened and what the logs say."""

from collections.abc import Iterator, Sequence
from itertools import islice

from orchestrator.analysis.result import Measurement
from orchestrator.reports.failures import failure_groups
from orchestrator.reports.formatting import status_text
from orchestrator.reports.html.parts import Caption, Code, Fold, Part, Section
from orchestrator.reports.html.subject import Subject
from orchestrator.vocabulary import counted, describe

PLACE = 60
_MOST_KINDS = 100
_MOST_OPEN = 3
_MOST_EXCERPTS = 10
_MOST_PLACES = 100
_ALL_OF_THEM = "`orchestrator report --format json` has them all."


def section(subject: Subject) -> Section | None:
    groups = failure_groups(subject.result)
    parts: list[Part] = [
        Fold(
            _who_and_where(subject, group),
            list(_evidence(group)),
            is_open=len(groups) <= _MOST_OPEN,
            alarm=status_text(group[0].status),
            detail=group[0].cause or "",
        )
        for group in groups[:_MOST_KINDS]
    ]
    if rest := sum(map(len, groups[_MOST_KINDS:])):
        parts.append(Caption(f"Left out: {counted(rest, 'more failure')}. {_ALL_OF_THEM}"))
    return Section("failures", "Failures", parts) if parts else None


def _who_and_where(subject: Subject, group: Sequence[Measurement]) -> str:
    first = group[0]
    where = f"{len(group):,} cases" if len(group) > 1 else subject.case_title(first.case)
    return " on ".join(filter(None, (first.shown_as, where)))


def _evidence(group: Sequence[Measurement]) -> Iterator[Part]:
    places: dict[str, list[str]] = {}
    for row in group:
        places.setdefault(row.excerpt or "", []).append(row.source or describe(row.case))
    for excerpt, where in islice(places.items(), _MOST_EXCERPTS):
        yield Caption(_listed(where))
        if excerpt:
            yield Code(excerpt)
    if rest := [
        place for where in islice(places.values(), _MOST_EXCERPTS, None) for place in where
    ]:
        yield Caption(
            f"{len(rest):,} more, without their excerpts: {_listed(rest)}. {_ALL_OF_THEM}"
        )


def _listed(places: Sequence[str]) -> str:
    rest = len(places) - _MOST_PLACES
    return "; ".join([*places[:_MOST_PLACES], *[f"and {rest:,} more"] * (rest > 0)])
