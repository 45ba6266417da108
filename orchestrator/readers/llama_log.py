"""What a log's name and lines say about a run of one of llama.cpp's programs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.llama_output.banner import gpus_named, is_software
from orchestrator.llama_output.failures import Failure, classify, cpu_fallback
from orchestrator.llama_output.names import name_of_model
from orchestrator.readers.reader import TOKENS_PER_SEC, Part

UNKNOWN = "unknown"
"""The arm of rows that name no backend."""

_ENDINGS = re.compile(r"(?:\.(?:log|txt|out|md|csv|tsv|jsonl?|sql|sqlite3?|db))+$", re.IGNORECASE)
_NO_RATE = Failure("incomplete", "the row states no rate")


@dataclass(frozen=True)
class FileName:
    """`<model>[-00001-of-00003]__<backend>[__tag...]`"""

    model: str
    arm: str

    @classmethod
    def parse(cls, path: PurePath) -> "FileName | None":
        model, *parts = _ENDINGS.sub("", path.name).split("__")
        if not (model and parts and parts[0]):
            return None
        backend, *tags = parts
        tags = [tag for tag in tags if tag and not tag.startswith(("longctx", "curve-"))]
        return cls(name_of_model(model), "__".join([backend, *tags]))


class Log:
    def __init__(self, part: Part) -> None:
        self._part = part
        self._fallback = cpu_fallback(part.log)
        self._gpus = ", ".join(gpus_named(part.log))

    def measure(self, fields: dict[str, Any], *, says_cpu: bool = False) -> Measurement:
        """A row with its status, and with the GPU that only the banner may name."""
        if self._gpus and not says_cpu:
            fields = fields | {"settings": {"gpu_info": self._gpus} | fields["settings"]}
        if not fields["value"]:
            return Measurement(**fields | {"value": None} | self._part.failed(_NO_RATE))
        gpus = str(fields["settings"].get("gpu_info", ""))
        fallback = self._fallback
        if fallback is None and is_software(gpus.split(", ")[0]) and not self._gpus:
            fallback = Failure("cpu_fallback", f"it ran on the CPU: its device is {gpus}")
        if fallback and not says_cpu:
            return Measurement(**fields, **self._part.failed(fallback))
        return Measurement(**fields, status="ok")

    def failure(self) -> Failure | None:
        """What ended the run early."""
        part = self._part
        failure = classify(part.log, has_rows=bool(part.records) or part.has_copies)
        if failure is None or failure.status == "cpu_fallback":
            return Failure("incomplete", part.damage) if part.damage else None
        return failure

    def ending(
        self, failure: Failure, model: object, arm: str, rows: Sequence[Measurement]
    ) -> Measurement:
        """A log tells that a run died, not in which test."""
        return Measurement(
            case={"model": str(model)} if model else {},
            arm=arm,
            settings=rows[-1].settings if rows else None,
            **TOKENS_PER_SEC,
            **self._part.failed(failure),
        )
