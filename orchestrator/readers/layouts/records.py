"""What every layout yields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Layout = Literal["json", "sql", "csv", "markdown", "console"]

_DECIMALS = re.compile(r"\d+(?:[.,](\d+))*")


@dataclass(frozen=True, eq=False)
class Record:
    line: int
    fields: dict[str, Any]
    """By key in lower case. A table's have `_` for a space."""
    layout: Layout
    titles: Mapping[str, str] = field(default_factory=dict)
    """How a table's header spells each key."""
    is_header: bool = False
    """It only names the columns."""
    damage: str | None = None
    """Why this is no whole result, and only says that there should have been one."""
    fault: str | None = None
    """Why it, and so its table, cannot be read."""
    is_aside: bool = False
    """It stands among results and is none, as a spreadsheet's totals do."""
    is_open: bool = False
    """Nothing marks the end of its last value, so the file may be cut off inside it."""
    place: str | None = None

    @property
    def where(self) -> str:
        return self.place or f"line {self.line}"


Block = list[Record]
"""One table, object or statement."""
IsKnown = Callable[[Record], bool]


def header(line: int, cells: Iterable[str], layout: Layout) -> Record:
    """A name that is repeated gains `#2`, so that no column hides another."""
    seen: Counter[str] = Counter()
    titles = {}
    for cell in cells:
        seen[key := "_".join(cell.lower().split())] += 1
        ending = f" #{seen[key]}" if seen[key] > 1 and key else ""
        titles[key + ending.strip() if key else f"#{seen[key]}"] = cell.strip() + ending
    return Record(line, dict.fromkeys(titles, ""), layout, titles, is_header=True)


def row_under(head: Record, line: int, cells: Iterable[str], *, is_open: bool = False) -> Record:
    fields = {key: cell for key, cell in zip(head.fields, cells, strict=False) if head.titles[key]}
    return Record(line, fields, head.layout, head.titles, is_open=is_open)


def cut_off(line: int, layout: Layout) -> Record:
    return Record(line, {}, layout, damage=f"line {line} is cut off")


def is_whole(cell: str, above: str | None) -> bool:
    """Whether a last cell that nothing closes has all its digits. Tables print a fixed number."""
    decimals = [len(digits) for digits in _DECIMALS.findall(cell)]
    if len(decimals) == 2:
        return decimals[0] == decimals[1] > 0
    if above is None:
        return len(decimals) == 1 and decimals[0] > 1 and cell[-1].isdigit()
    return any(decimals) and decimals == [len(digits) for digits in _DECIMALS.findall(above)]


def lower_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}
