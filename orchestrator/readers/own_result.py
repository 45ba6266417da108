"""A `result.json`, or the output of `--format json`, away from its run directory."""

import hashlib

from orchestrator.analysis.result import Result
from orchestrator.analysis.source import Source
from orchestrator.errors import UsageError
from orchestrator.journal.records import FORMAT
from orchestrator.readers import values
from orchestrator.readers.document import Document


def is_own_result(document: Document) -> bool:
    return {"format", "measurements"} <= document.json_object.keys()


def read_own_result(document: Document) -> Source:
    result = Result.model_validate({"name": document.path.stem} | document.json_object)
    if result.format > FORMAT:
        raise UsageError(f"has format {result.format}, which needs a newer orchestrator.")
    if not result.measurements:
        raise UsageError("holds no measurements.")
    for index, row in enumerate(result.measurements):
        stated = [value for value in (row.value, row.low, row.high) if value is not None]
        if stated or row.status == "ok":
            values.samples([row.value, *stated], f"measurements[{index}].value")
    for index, own in enumerate(result.comparisons):
        if stated := [value for value in (own.speedup, own.low, own.high) if value is not None]:
            values.samples(stated, f"comparisons[{index}].speedup")
    rows = [
        row.model_copy(update={"source": row.source or str(document.path)})
        for row in result.measurements
    ]
    return Source(
        id=hashlib.sha256(document.data).hexdigest()[:32],
        path=document.path,
        result=result.model_copy(update={"measurements": rows}),
    )
