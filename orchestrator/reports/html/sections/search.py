"""Every setting that a search tried."""

from orchestrator.reports.html.parts import Section, parts_of
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.search import search_sheet

PLACE = 17


def section(subject: Subject) -> Section | None:
    parts = list(parts_of(search_sheet(subject.result, most=None)))
    return Section("search", "Search", parts) if parts else None
