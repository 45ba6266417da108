"""What a reader is given, and what it gives back."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.errors import UsageError
from orchestrator.llama_output.failures import Failure
from orchestrator.llama_output.prose import without_prose
from orchestrator.readers.layouts.records import Record, lower_keys

SECONDS: dict[str, Any] = {"metric": "seconds", "unit": "s", "better": "lower"}
TOKENS_PER_SEC: dict[str, Any] = {"metric": "tokens_per_sec", "unit": "t/s", "better": "higher"}
_EXCERPT_LINES = 20
_EXCERPT_WIDTH = 300


@dataclass
class Part:
    """One run of one program. A file can hold many."""

    path: Path
    first_line: int
    lines: list[str] = field(default_factory=list)
    """All that was logged with it, but for its JSON."""
    records: list[Record] = field(default_factory=list)
    """Its whole results."""
    damage: str | None = None
    """Why there should have been more."""
    has_copies: bool = False
    """It had results that the file also states in a better layout."""

    @cached_property
    def log(self) -> str:
        """Its lines, without those that only speak of a failure."""
        return without_prose("\n".join(self.lines))

    @cached_property
    def _excerpt(self) -> str:
        lines = self.log.splitlines()
        lines = [line for line in lines if line.strip(" ,")[:1] not in ("", "|", "{", "}", '"')]
        return "\n".join(line[:_EXCERPT_WIDTH] for line in lines[-_EXCERPT_LINES:])

    def failed(self, failure: Failure) -> dict[str, Any]:
        """The fields of a measurement that failed in this run."""
        return {"status": failure.status, "cause": failure.cause, "excerpt": self._excerpt}


@dataclass
class Reading:
    measurements: list[Measurement] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    contests: list[list[int]] = field(default_factory=list)
    """Indices of measurements that the file was made to set against the first of them."""
    skipped: list[str] = field(default_factory=list)
    """A line about each thing that looks like a result and gave none."""

    def add_contest(self, rows: Sequence[Measurement]) -> None:
        self.extend(Reading(list(rows), contests=[list(range(len(rows)))]))

    def extend(self, other: "Reading") -> None:
        offset = len(self.measurements)
        self.contests += [[offset + index for index in own] for own in other.contests]
        self.measurements += other.measurements
        self.notes += other.notes
        self.skipped += other.skipped


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[Record], bool]
    """Given a table's header, one of its rows, or a JSON object."""
    read: Callable[[Part], Reading]
    """Raises UsageError for what is damaged; the caller adds the file's name."""
    reads_logs: bool = False
    """It looks for failures in the lines around its results, and reports damage itself."""
    is_anonymous: bool = False
    """Its results do not name the set-up, so their files' names tell like ones apart."""
    console_line: re.Pattern[str] | None = None
    """Matches each line of its results, where they are in no layout."""
    copies: Callable[[Sequence[Record]], Iterable[Record]] = lambda _: ()
    """Those of a file's records that only repeat others."""


def entries(record: Record, key: str) -> list[dict[str, Any]]:
    """The objects that are listed under a key, with their keys in lower case."""
    listed = record.fields.get(key)
    listed = listed if isinstance(listed, list) else []
    return [lower_keys(entry) if isinstance(entry, dict) else {} for entry in listed]


def lists(record: Record, key: str, *signs: str) -> bool:
    """Whether an object under this key has one of these keys."""
    return any(sign in entry for entry in entries(record, key) for sign in signs)


def listed(part: Part, key: str, required: str) -> Iterable[tuple[str, dict[str, Any]]]:
    """The entries of a part that is one JSON object, and where each stands."""
    for index, entry in enumerate(entries(part.records[0], key)):
        if required not in entry:
            raise UsageError(f"{key}[{index}] has no {required}.")
        yield f"{key}[{index}]", entry


def mapping(value: object, name: str) -> dict[str, Any]:
    """A JSON object that may be left out."""
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{name} should be an object.")
    return value or {}
