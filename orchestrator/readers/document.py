"""A file as the readers see it, and what they make of it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.errors import UsageError

SECONDS: dict[str, Any] = {"metric": "seconds", "unit": "s", "better": "lower"}
LARGEST_FILE_MIB = 64
_EXCERPT_LINES = 20
_EXCERPT_WIDTH = 300
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^(?: *+> ?)++|^```\w*$", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    path: Path
    data: bytes

    @classmethod
    def load(cls, path: Path) -> "Document":
        if re.search("[\ud800-\udfff]", str(path)):
            raise UsageError("has a name that is not valid UTF-8. Rename it.")
        limit = LARGEST_FILE_MIB * 2**20
        if path.stat().st_size <= limit:
            with path.open("rb") as file:  # a pipe has no size until it is read
                data = (
                    file.read(limit + 1) if path.is_fifo() or path.is_char_device() else file.read()
                )
            if len(data) <= limit:
                return cls(path, data)
        raise UsageError(f"is over the limit of {LARGEST_FILE_MIB} MiB. Split it, if it is a log.")

    @cached_property
    def text(self) -> str:
        """With plain newlines, and without terminal colours, code fences or quoting."""
        text = self.data.decode(json.detect_encoding(self.data), errors="replace")
        return _DECORATION.sub("", "\n".join(text.splitlines()).replace("\xa0", " "))

    @cached_property
    def json_object(self) -> dict[str, Any]:
        """Empty unless the whole file is one JSON object."""
        try:
            value = json.loads(self.text)
        except (ValueError, RecursionError):
            return {}
        return lower_keys(value) if isinstance(value, dict) else {}


@dataclass
class Reading:
    measurements: list[Measurement]
    notes: list[Note] = field(default_factory=list)
    is_contest: bool = False
    """The file was made to set its other arms against its first."""


def lower_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


def excerpt(log: str) -> str:
    """Its end, without the results."""
    lines = [line for line in log.splitlines() if line.strip()[:1] not in ("", "|", "{", "}", '"')]
    return "\n".join(line[:_EXCERPT_WIDTH] for line in lines[-_EXCERPT_LINES:])


def why_not_json(text: str) -> str:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return f"is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON: {error}."
    return ""


def results_with(document: Document, key: str) -> list[tuple[str, dict[str, Any]]]:
    """The entries of `{"results": [...]}` and where each stands, if they are of this kind."""
    results = document.json_object.get("results")
    entries = [
        (f"results[{index}]", lower_keys(entry) if isinstance(entry, dict) else {})
        for index, entry in enumerate(results if isinstance(results, list) else [])
    ]
    lacking = [where for where, entry in entries if key not in entry]
    if len(lacking) == len(entries):
        return []
    if lacking:
        raise UsageError(f"{lacking[0]} has no {key}.")
    return entries
