"""llama-bench's output in any format, with the failures that its logs tell of."""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.llama_output.failures import Failure, classify, cpu_fallback
from orchestrator.llama_output.names import name_of_model
from orchestrator.readers import llama_markdown, records
from orchestrator.readers.document import Document, Reading, excerpt
from orchestrator.readers.llama_rows import TOKENS_PER_SEC, FileName, row_fields
from orchestrator.readers.records import Records

_TABLES = ("llama_bench", "test")
_OWN_WORDS = re.compile(r"error: failed to (?:load model|create context)|: GGML_ASSERT\(")
_MODEL_PATH = re.compile(r"model '([^'\n]+)'")
_BACKEND = re.compile(r"[Ff]ound \d+ (\w+) devices")
_NO_RATE = Failure("incomplete", "the row states no rate")


def read(document: Document) -> Reading | None:
    name = FileName.parse(document.path)
    runs = list(_runs(document))
    if not any(found.found for _, found in runs) and not _is_failed_start(document, name):
        return None
    return Reading([row for log, found in runs for row in _measure(log, found, document, name)])


def _runs(document: Document) -> Iterator[tuple[str, Records]]:
    if records.is_sqlite(document):
        found = records.from_sqlite(document, _TABLES)
        yield "", found if found.rows and "avg_ts" in found.rows[0][1] else Records()
        return
    text = document.text
    tables = [("\n".join(run.lines), run.records) for run in llama_markdown.runs(text)]
    has_table = any(found.rows for _, found in tables)
    for found in _other_formats(text, has_table):
        # `-o json -oe md` logs each result twice, and the table is the rounded copy.
        if found.rows or (found.found and not has_table):
            yield text, found
            return
    yield from tables


def _other_formats(text: str, has_table: bool) -> Iterator[Records]:
    folded = text.lower()
    if '"avg_ts"' in folded or '"build_commit"' in folded:
        yield records.from_json(text, "avg_ts")
    if "insert" in folded or "create table" in folded:
        yield records.from_sql(text, _TABLES)
    if "avg_ts" in folded or "avg ts" in folded:
        yield records.from_csv(text, "avg_ts")
    elif not has_table and re.search(r'test"? *[,;\t] *"?t/s', folded):
        yield records.from_csv(text, "t/s")  # a table that went through a spreadsheet


def _is_failed_start(document: Document, name: FileName | None) -> bool:
    if records.is_sqlite(document):
        return False
    text = document.text
    if _OWN_WORDS.search(text) or any(map(llama_markdown.BANNER.match, text.split("\n"))):
        return True
    failure = classify(text, has_rows=False) if name else None
    return failure is not None and (failure.status != "incomplete" or text.strip() == "[")


def _measure(
    log: str, found: Records, document: Document, name: FileName | None
) -> Iterator[Measurement]:
    rows = [row_fields(record, where, name) for where, record in found.rows]
    fallback = cpu_fallback(log)
    for fields, (_, record) in zip(rows, found.rows, strict=True):
        says_cpu = record.get("backends", record.get("backend")) == "CPU"
        if not fields["value"]:
            yield Measurement(**fields | {"value": None} | _failed(_NO_RATE, log))
        elif fallback and not says_cpu:
            yield Measurement(**fields, **_failed(fallback, log))
        else:
            yield Measurement(**fields, status="ok")

    failure = classify(log, has_rows=bool(rows))
    if failure is None or failure.status == "cpu_fallback":
        failure = Failure("incomplete", found.damage) if found.damage else None
    if failure is None:
        return
    if name is None:
        path, backend = _MODEL_PATH.search(log), _BACKEND.search(log)
        model = rows[-1]["case"]["model"] if rows else document.path.stem
        if path and (not rows or failure.status == "load_error"):
            model = name_of_model(path[1])
        name = FileName(model, rows[-1]["arm"] if rows else backend[1] if backend else "unknown")
    yield Measurement(
        case={"model": name.model},
        arm=name.arm,
        settings=rows[-1]["settings"] if rows else None,
        **TOKENS_PER_SEC,
        **_failed(failure, log),
    )


def _failed(failure: Failure, log: str) -> dict[str, Any]:
    return {"status": failure.status, "cause": failure.cause, "excerpt": excerpt(log)}
