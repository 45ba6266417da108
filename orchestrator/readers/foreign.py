"""Other programs' files, read and put together as one source."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

from pydantic import ValidationError

from orchestrator.analysis.result import OF_THE_MACHINE, Measurement, Note, Result
from orchestrator.analysis.source import Source
from orchestrator.analysis.unpaired import against_first
from orchestrator.errors import UsageError
from orchestrator.llama_output.prose import mentions_a_failure
from orchestrator.readers import parts
from orchestrator.readers.arm_names import distinguish, unlike_gpus
from orchestrator.readers.document import Document, why_not_json
from orchestrator.readers.llama_log import FileName
from orchestrator.readers.merge import common, joint_id
from orchestrator.readers.programs import READERS, llama_bench
from orchestrator.readers.reader import SECONDS, Reading
from orchestrator.readers.unread import unread_output
from orchestrator.redaction import Redactor

SYSTEM_STATE = "system-state.json"
EXPECTED = f"Expected a run directory, or results from {', '.join(own.name for own in READERS)}."
_OPENING = 256


class NoResultsError(UsageError):
    """A file of some other kind, as opposed to a damaged one."""


@dataclass(frozen=True)
class ForeignFile:
    digest: str
    reading: Reading
    is_anonymous: bool


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Readers say what is wrong; this says with which file."""
    try:
        yield
    except UsageError as error:
        raise type(error)(f"{path}: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}.") from None


def read_file(document: Document) -> ForeignFile:
    if "\0" in document.text[:_OPENING] and not document.is_sqlite:
        raise NoResultsError(_why_not_text(document))
    contents = parts.split(document, READERS)
    reading = Reading(skipped=[*unread_output(document.text), *contents.skipped])
    faults = []
    for run in contents.runs:
        try:
            reading.extend(_read_run(run))
        except UsageError as error:
            faults.append(error)
            reading.skipped.append(f"the results from line {run.part.first_line} on: {error}")
    if faults and all(row.value is None for row in reading.measurements):
        raise faults[0]
    if not reading.measurements:
        raise NoResultsError(_why_no_results(document, reading.skipped))
    reading.notes += _taken_for_prose(document.path, contents.runs)
    _redact(reading)
    source = {"source": str(document.path)}
    reading.measurements = [row.model_copy(update=source) for row in reading.measurements]
    # A name that states model and backend is part of the content.
    name = document.path.name if FileName.parse(document.path) else ""
    digest = hashlib.sha256(name.encode() + document.data).hexdigest()
    is_anonymous = all(run.reader.is_anonymous for run in contents.runs if run.reader)
    return ForeignFile(digest, reading, is_anonymous and any(run.reader for run in contents.runs))


def _read_run(run: parts.Run) -> Reading:
    part, reader = run.part, run.reader
    if run.fault:
        raise UsageError(run.fault)
    if reader is None:
        return llama_bench.read_failed_start(part, is_all_log=not run.has_unknown)
    if reader.reads_logs:
        return reader.read(part)
    if not (part.records or part.damage):
        return Reading(skipped=[f"a table of {reader.name} has a header and no rows."])
    reading = reader.read(part) if part.records else Reading()
    if part.damage and not reading.measurements:
        raise UsageError(f"holds no whole result of {reader.name}: {part.damage}.")
    if part.damage:
        like = reading.measurements[0].model_dump(include=set(SECONDS))
        lost = Measurement(case={}, arm=reader.name, status="incomplete", cause=part.damage, **like)
        reading.measurements.append(lost)
    return reading


def _taken_for_prose(path: Path, runs: Sequence[parts.Run]) -> list[Note]:
    """The guess can be wrong, and a failure must not vanish without a word."""
    numbers = [
        str(number)
        for run in runs
        if run.reader is None or run.reader.reads_logs
        for number, line in enumerate(run.part.lines, start=run.part.first_line)
        if mentions_a_failure(line)
    ]
    listed = shorten(", ".join(numbers), 60, placeholder=" …")
    place = f"{path.name}, line{'s' * (len(numbers) > 1)} {listed}"
    text = f"{place}: a failure is mentioned in what reads as prose, and is not counted."
    return [Note(kind="caveat", text=text)] if numbers else []


def _redact(reading: Reading) -> None:
    """With one redactor, so that two secrets get two names."""
    texts = [_free_texts(row) for row in reading.measurements]
    distinct = {repr(own): own for own in texts if own}  # the rows of a run share their excerpt
    if distinct or reading.skipped:
        redactor = Redactor(*distinct.values(), *reading.skipped)
        clean = {key: redactor.tree(own) for key, own in distinct.items()}
        reading.measurements = [
            row.model_copy(update=clean[repr(own)]) if own else row
            for row, own in zip(reading.measurements, texts, strict=True)
        ]
        reading.skipped = list(map(redactor.text, reading.skipped))


def _free_texts(row: Measurement) -> dict[str, Any]:
    """Logs echo command lines, and hyperfine's arms are command lines."""
    if row.cause is None and row.case.keys() & {"test", "op"} and " " not in row.arm:
        return {}
    return {"arm": row.arm, "case": row.case, "cause": row.cause, "excerpt": row.excerpt}


def _why_not_text(document: Document) -> str:
    if document.data.startswith((b"PK\3\4", b"\x1f\x8b")):
        return "is an archive or a workbook. Unpack it, or save it as CSV."
    return "holds no results: it has NUL bytes, so it is not text."


def _why_no_results(document: Document, skipped: Sequence[str] = ()) -> str:
    if not document.text.strip():
        return "is empty."
    is_meant_as_json = document.text.lstrip().startswith("{") or document.path.suffix == ".json"
    if is_meant_as_json and (reason := why_not_json(document.text)):
        return reason
    return f"holds no results: {skipped[0]}" if skipped else "holds no results."


def read_system_state(path: Path) -> dict[str, Any]:
    with naming(path):
        document = Document.load(path)
        if not document.json_object and document.text.split() != ["{}"]:
            raise UsageError(why_not_json(document.text) or "should hold a JSON object.")
        return document.json_object


def foreign_source(
    path: Path, name: str, files: Sequence[ForeignFile], states: Collection[dict[str, Any]]
) -> Source:
    reading = Reading()
    for file in files:
        reading.extend(file.reading)
    anonymous = {file.reading.measurements[0].source for file in files if file.is_anonymous}
    rows = distinguish(reading.measurements, anonymous)
    contests = reading.contests if len(files) == 1 else []
    comparisons = [row for own in contests for row in against_first([rows[i] for i in own])]
    distinct = {note.text: note for note in reading.notes}.values()
    notes = [note for note in distinct if comparisons or note.kind != "unpaired"]
    notes += unlike_gpus(rows)
    config = _shared_settings(rows)
    system = {key: config.pop(key) for key in OF_THE_MACHINE if key in config}
    return Source(
        id=joint_id(file.digest for file in files),
        path=path,
        result=Result(name=name, measurements=rows, comparisons=comparisons, notes=notes),
        system=system | common(states),
        systems=tuple(states),
        config=config,
    )


def _shared_settings(rows: Sequence[Measurement]) -> dict[str, Any]:
    return common(row.settings or {} for row in rows if row.value is not None)
