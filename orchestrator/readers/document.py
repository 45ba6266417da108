"""A file as the readers see it."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.readers.layouts.records import lower_keys

LARGEST_FILE_MIB = 64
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
        text = unicodedata.normalize("NFC", text)
        lines = f"{text}.".splitlines()  # the dot keeps a last newline, which ends a last value
        return _DECORATION.sub("", "\n".join(lines)[:-1].replace("\xa0", " "))

    @property
    def is_sqlite(self) -> bool:
        return self.data.startswith(b"SQLite format 3\0")

    @cached_property
    def json_object(self) -> dict[str, Any]:
        """Empty unless the whole file is one JSON object."""
        try:
            value = json.loads(self.text)
        except (ValueError, RecursionError):
            return {}
        return lower_keys(value) if isinstance(value, dict) else {}


def why_not_json(text: str) -> str:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return f"is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON: {error}."
    return ""
