"""Filling the page's template."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.matrix import Matrix
from orchestrator.analysis.result import Result
from orchestrator.analysis.source import Source
from orchestrator.reports.answer import answer
from orchestrator.reports.formatting import joined
from orchestrator.reports.headline import comparison_headline
from orchestrator.reports.html.bisection import bisection_sections
from orchestrator.reports.html.chosen import as_chosen
from orchestrator.reports.html.comparison import comparison_counts, comparison_sections
from orchestrator.reports.html.forest import tone_of
from orchestrator.reports.html.parts import Section
from orchestrator.reports.html.sections import sections_of
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.rows import Sort
from orchestrator.reports.sheet import Cell, printable
from orchestrator.reports.verdict_table import result_title
from orchestrator.vocabulary import case_key, counted

_TEMPLATES = files(__package__).joinpath("templates")


def source_page(
    source: Source, sort: Sort = "config", matrix: Matrix | None = None, is_draft: bool = False
) -> str:
    """A draft lacks the sections that are slow to draw."""
    subject = Subject(as_chosen(source, matrix) if matrix else source, sort, matrix)
    result = subject.result
    if result.bisection:
        own = result.bisection
        return fill_page(
            result,
            bisection_sections(subject),
            answer=answer(result),
            counts=[],
            facts=[counted(own.commit_count, "commit"), counted(len(own.steps), "step")],
            is_finished=source.is_finished,
        )
    return fill_page(
        result,
        sections_of(subject, is_draft),
        answer=answer(result),
        counts=_verdict_counts(subject),
        facts=_facts(subject.source),
        is_finished=source.is_finished,
        is_draft=is_draft,
    )


def comparison_page(compared: BeforeAfter) -> str:
    return fill_page(
        compared.result,
        comparison_sections(compared),
        answer=[comparison_headline(compared)],
        counts=comparison_counts(compared) if len(compared.pairs) > 1 else [],
        facts=[f"before: {compared.before.path}", f"after: {compared.after.path}"],
        is_finished=True,
    )


def _verdict_counts(subject: Subject) -> list[Cell]:
    if len(subject.result.comparisons) < 2:
        return []
    return [
        Cell(
            joined(
                subject.metric_title(metric), f"{count:,} {subject.words[metric].verdict(name)}"
            ),
            tone_of(name),
        )
        for metric, own in subject.by_metric.items()
        for name, count in Counter(row.verdict for row in own.comparisons).most_common()
    ]


def _facts(source: Source) -> list[str]:
    rows = source.result.measurements
    facts = [
        counted(len({row.arm for row in rows}), "arm"),
        counted(len({case_key(row.case) for row in rows if row.value or not row.source}), "case"),
    ]
    if files_read := {row.source for row in rows if row.source}:
        facts.append(f"read from {counted(len(files_read), 'file')}")
    if source.runs:
        manifest = source.runs[0].manifest
        facts.append(f"{manifest.plan.order} order")
        facts.append(f"{manifest.created:%Y-%m-%d %H:%M %Z}")
    if hosts := dict.fromkeys(row.host for row in rows if row.host):
        facts.append(f"on {', '.join(hosts)}")
    return facts


def _read(name: str) -> str:
    return _TEMPLATES.joinpath(name).read_text(encoding="utf-8")


def _breakable(name: str) -> Markup:
    """A long name may go on to another line after a separator."""
    return Markup("<wbr>").join(re.split(r"(?<=[_:,])(?![_ ])", name))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"breakable": _breakable, "kind": lambda part: type(part).__name__}
    return environment.get_template("page.html.jinja")


def fill_page(result: Result, sections: Sequence[Section], **content: Any) -> str:
    script = _read("tables.js")
    page = _template().render(
        title=result_title(result),
        notes=result.notes,
        sections=sections,
        style=Markup(_read("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **content,
    )
    return printable(page)
