"""The winner's settings, and the command that decides what is still open."""

from orchestrator.reports.conclusion import next_steps
from orchestrator.reports.html.parts import Section, parts_of
from orchestrator.reports.html.subject import Subject

PLACE = 16


def section(subject: Subject) -> Section | None:
    parts = list(parts_of(next_steps(subject.source)))
    return Section("next", "What next", parts) if parts else None
