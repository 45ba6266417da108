"""Cutting a log or a pasted thread into runs, so that each failure is charged to the right rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.llama_output.banner import BANNER
from orchestrator.llama_output.failures import ANY_SIGN, FATAL_SIGN
from orchestrator.llama_output.prose import is_prose
from orchestrator.readers.document import Document
from orchestrator.readers.layouts import delimited, json_objects, markdown, sql
from orchestrator.readers.layouts.records import Block, Record
from orchestrator.readers.reader import Part, Reader

COMMAND = re.compile(r"(?:^|[$#>❯%] *|[/\\])llama-(?:\w+-)?bench(?:\.exe)? +[-\\]", re.MULTILINE)  # noqa: RUF001
_OPENING = re.compile(r" *\[ *$|(?:[\w.]+ +){0,2}\w+: n_kv_max = ")
_LOADING = re.compile(r"llama_model_loader: loaded meta data|^build: \d+ \(")
_NAMES = {"json": "JSON", "sql": "SQL", "csv": "a table", "markdown": "a table"}
_Found = tuple[Record, Reader]


@dataclass
class Run:
    part: Part
    reader: Reader | None = None
    """None where the lines hold no results."""
    fault: str | None = None
    has_unknown: bool = False
    """Its lines hold a table or JSON that no reader knows."""


@dataclass
class Contents:
    runs: list[Run]
    skipped: list[str]


def split(document: Document, readers: Sequence[Reader]) -> Contents:
    def is_known(record: Record) -> bool:
        return any(reader.recognises(record) for reader in readers)

    if document.is_sqlite:
        blocks, lines = sql.find_in_database(document.path, is_known), [""]
    else:
        blocks, text = json_objects.find(document.text, is_known)
        lines = text.split("\n")
        blocks += [*sql.find(lines), *delimited.find(lines, is_known)]
        blocks += markdown.find(lines, is_known)
    found, unknown = _assign(blocks, readers)
    asides = [record for record, _ in found if record.is_aside]
    found = [own for own in found if not own[0].is_aside]
    found += _console_lines(lines, readers)
    found.sort(key=lambda own: own[0].line)
    runs = _with_late_banners_joined(_Cutter(document, lines, _copies(found)).cut(found))
    for run in runs:
        span = range(run.part.first_line, run.part.first_line + len(run.part.lines))
        run.has_unknown = run.reader is None and any(record.line in span for record in unknown)
    skipped = [f"{own.where} starts {_NAMES[own.layout]} of no known kind." for own in unknown]
    skipped += [f"{own.where} holds totals, or does not say what it measured." for own in asides]
    return Contents(runs, skipped)


def _assign(blocks: list[Block], readers: Sequence[Reader]) -> tuple[list[_Found], list[Record]]:
    """The records with their readers, and the first of each stretch that has none."""
    found: list[_Found] = []
    unknown: list[Record] = []
    last: _Found | Record | None = None
    for block in sorted(blocks, key=lambda block: block[0].line):
        first = block[0]
        claims = [own for own in readers if any(map(own.recognises, block))]
        # A program can copy another's header, and then only its rows tell.
        reader = next((own for own in claims if not own.recognises(first)), None)
        reader = reader or next(iter(claims), None)
        if reader is None and first.damage and isinstance(last, tuple):
            reader = last[1] if last[0].layout == first.layout else None
        if reader:
            found += [(record, reader) for record in block]
            last = found[-1]
        elif not block[-1].is_header:
            is_same = isinstance(last, Record) and last.layout == first.layout != "markdown"
            unknown += [] if is_same else [first]
            last = first
    return found, unknown


def _console_lines(lines: Sequence[str], readers: Sequence[Reader]) -> Iterator[_Found]:
    for reader in readers:
        if pattern := reader.console_line:
            for number, line in enumerate(lines, start=1):
                if pattern.match(line):
                    yield Record(number, {"text": line}, "console"), reader


def _copies(found: list[_Found]) -> set[Record]:
    by_reader = defaultdict(list)
    for record, reader in found:
        if not (record.is_header or record.damage or record.fault):
            by_reader[reader].append(record)
    return {copy for reader, records in by_reader.items() for copy in reader.copies(records)}


class _Cutter:
    def __init__(self, document: Document, lines: list[str], copies: set[Record]) -> None:
        self._path, self._lines, self._copies = document.path, lines, copies
        self._runs: list[Run] = []
        self._taken = 0
        self._begin()

    def cut(self, found: list[_Found]) -> list[Run]:
        for record, reader in found:
            run = self._runs[-1]
            is_new = run.reader is not None and self._is_new(record, reader)
            if run.reader is reader and record.layout == "console":
                run.part.lines += self._lines[self._taken : record.line - 1]
                self._taken = record.line - 1
            self._take_gap(record.line - 1, is_new)
            if (is_new and self._runs[-1] is run) or not (
                reader.reads_logs or self._runs[-1].reader
            ):
                self._begin()
            self._add(record, reader)
        self._take_gap(len(self._lines), False)
        return self._runs

    def _is_new(self, record: Record, reader: Reader) -> bool:
        """llama-bench can print two layouts at once, so their rows may alternate."""
        if self._runs[-1].reader is not reader or ("console" in self._layouts) != (
            record.layout == "console"
        ):
            return True
        if not reader.reads_logs:
            return record.is_header or (record.layout == "json" and not record.damage)
        return record.is_header and (self._has_ended or record.layout in self._layouts)

    def _begin(self) -> None:
        self._runs.append(Run(Part(self._path, self._taken + 1)))
        self._layouts: set[str] = set()
        self._has_ended = False

    def _take_gap(self, end: int, leads_to_new: bool) -> None:
        """The lines before a result: what ends the last run, whole failed runs, and a start."""
        for line in self._lines[self._taken : end]:
            run = self._runs[-1]
            is_sign = ANY_SIGN.search(line.lower()) is not None
            is_start = _OPENING.match(line) or (not is_sign and COMMAND.search(line))
            is_start = is_start or (leads_to_new and _LOADING.search(line))
            # A header goes to stdout, and so can come before the banner.
            if (is_start and (run.reader or self._has_ended)) or (
                self._has_ended and BANNER.match(line)
            ):
                self._begin()
            if is_sign and FATAL_SIGN.search(line.lower()) and not is_prose(line):
                self._has_ended = True
            self._runs[-1].part.lines.append(line)
            self._taken += 1

    def _add(self, record: Record, reader: Reader) -> None:
        run = self._runs[-1]
        run.reader, run.fault = reader, run.fault or record.fault
        run.part.lines += self._lines[self._taken : record.line]
        self._taken = max(self._taken, record.line)
        self._layouts.add(record.layout)
        self._has_ended |= not record.is_header
        if record.damage:
            run.part.damage = record.damage
        elif record in self._copies:
            run.part.has_copies = True
        elif not record.is_header:
            run.part.records.append(record)


def _with_late_banners_joined(runs: list[Run]) -> list[Run]:
    """People save stderr after stdout, and a banner there starts no run."""
    joined = runs[:1]
    for run in runs[1:]:
        before, text = joined[-1], "\n".join(run.part.lines)
        is_console = before.reader and before.reader.console_line
        lacks_banner = before.reader and not any(map(BANNER.match, before.part.lines))
        is_late = run.reader is None and BANNER.match(text) and not COMMAND.search(text)
        if is_late and (is_console or lacks_banner) and before.reader and before.reader.reads_logs:
            before.part.lines += run.part.lines
        else:
            joined.append(run)
    return joined
