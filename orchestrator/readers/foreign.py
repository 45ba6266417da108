"""Other programs' files, read and put together as one source."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.analysis.result import OF_THE_MACHINE, Measurement, Note, Result
from orchestrator.analysis.source import Source
from orchestrator.analysis.unpaired import against_first
from orchestrator.errors import UsageError
from orchestrator.readers import (
    abba_arm,
    backend_ops,
    hyperfine,
    kernel_explorer,
    llama_bench,
    summary,
)
from orchestrator.readers.arm_names import distinguish
from orchestrator.readers.document import Document, Reading, why_not_json
from orchestrator.readers.llama_rows import FileName
from orchestrator.readers.merge import common, joint_id
from orchestrator.readers.records import is_sqlite
from orchestrator.redaction import Redactor

SYSTEM_STATE = "system-state.json"
EXPECTED = (
    "Expected a run directory, output of llama-bench, test-backend-ops perf or kernel_explorer, "
    "hyperfine's JSON, a summary.json or an ABBA arm file."
)
# llama-bench comes last: it also claims logs that hold nothing but ggml's banner.
_READERS = (summary, hyperfine, abba_arm, backend_ops, kernel_explorer, llama_bench)
_OPENING = 256
_UNPAIRED = Note(
    kind="unpaired",
    text="hyperfine runs one command after the other, so drift may explain any difference. "
    "`orchestrator ab` interleaves them and gives a verdict.",
)


class NoResultsError(UsageError):
    """A file of some other kind, as opposed to a damaged one."""


@dataclass(frozen=True)
class ForeignFile:
    digest: str
    reading: Reading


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
    is_binary = "\0" in document.text[:_OPENING] and not is_sqlite(document)
    readings = (reader.read(document) for reader in _READERS if not is_binary)
    reading = next(filter(None, readings), None)
    if reading is None:
        raise NoResultsError(_why_no_results(document))
    source = {"source": str(document.path)}
    reading.measurements = [
        row.model_copy(update=source | _redacted(row)) for row in reading.measurements
    ]
    # A name that states model and backend is part of the content.
    name = document.path.name if FileName.parse(document.path) else ""
    digest = hashlib.sha256(name.encode() + document.data).hexdigest()
    return ForeignFile(digest, reading)


def _redacted(row: Measurement) -> dict[str, Any]:
    """Logs echo command lines, and hyperfine's arms are command lines."""
    if row.cause is None and row.case:
        return {}
    texts = {"arm": row.arm, "cause": row.cause, "excerpt": row.excerpt}
    return Redactor(texts).tree(texts)


def _why_no_results(document: Document) -> str:
    if not document.text.strip():
        return "is empty."
    if document.data.startswith((b"PK\3\4", b"\x1f\x8b")):
        return "is an archive or a workbook. Unpack it, or save it as CSV."
    is_meant_as_json = document.text.lstrip().startswith("{") or document.path.suffix == ".json"
    if is_meant_as_json and (reason := why_not_json(document.text)):
        return reason
    return "holds no results."


def read_system_state(path: Path) -> dict[str, Any]:
    with naming(path):
        document = Document.load(path)
        if not document.json_object and document.text.split() != ["{}"]:
            raise UsageError(why_not_json(document.text) or "should hold a JSON object.")
        return document.json_object


def foreign_source(
    path: Path, name: str, files: Sequence[ForeignFile], states: Iterable[dict[str, Any]]
) -> Source:
    rows = distinguish([row for file in files for row in file.reading.measurements])
    notes = list(dict.fromkeys(note for file in files for note in file.reading.notes))
    is_contest = len(files) == 1 and files[0].reading.is_contest
    comparisons = against_first(rows) if is_contest else []
    if comparisons:
        notes.append(_UNPAIRED)
    config = _shared_settings(rows)
    system = {key: config.pop(key) for key in OF_THE_MACHINE if key in config}
    return Source(
        id=joint_id(file.digest for file in files),
        path=path,
        result=Result(name=name, measurements=rows, comparisons=comparisons, notes=notes),
        system=system | common(states),
        config=config,
    )


def _shared_settings(rows: Sequence[Measurement]) -> dict[str, Any]:
    return common(row.settings or {} for row in rows if row.value is not None)
