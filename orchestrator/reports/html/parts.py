"""What a section is made of. Each kind has a macro of its name in templates/parts.html.jinja."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from markupsafe import Markup

from orchestrator.reports.html.forest import Forest
from orchestrator.reports.html.looks import Look
from orchestrator.reports.sheet import Grid, Heading, Remark, Sheet, Verbatim

MOST_ROWS = 1000
_Item = TypeVar("_Item")


class Caption(NamedTuple):
    text: str
    """Code is in backticks."""


class Code(NamedTuple):
    text: str


class Facts(NamedTuple):
    values: Mapping[str, str]


class Legend(NamedTuple):
    looks: Sequence[Look]


class Table(NamedTuple):
    grid: Grid
    left_out: int = 0


class Shaded(NamedTuple):
    text: str
    heat: float | None = None
    """From 0 to 1."""
    is_best: bool = False


class HeatMap(NamedTuple):
    row_key: str
    column_key: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Shaded]]]


class Tile(NamedTuple):
    title: str
    picture: Markup | HeatMap
    remark: str = ""


class Tiles(NamedTuple):
    """Side by side, where the page is wide enough."""

    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Fold:
    """Hidden until its summary is clicked."""

    summary: str
    parts: Sequence["Part"]
    is_open: bool = False
    alarm: str = ""
    """Before the summary, in the colour of failures."""
    detail: str = ""
    """Below the summary."""


Part = Caption | Code | Facts | Fold | Forest | Heading | Legend | Table | Tiles


class Section(NamedTuple):
    id: str
    title: str
    parts: Sequence[Part]


def table(grid: Grid) -> Table:
    """Of its first rows."""
    sections, left_out = first_rows(grid.sections, MOST_ROWS)
    shown = Grid(grid.headers, sections, grid.title_header)
    return Table(shown.flattened() if all(len(r) == 1 for _, r in sections) else shown, left_out)


def parts_of(sheet: Sheet) -> Iterator[Part]:
    """What the terminal and Markdown show too."""
    for block in sheet:
        match block:
            case Grid():
                yield table(block)
            case Verbatim():
                yield Code(block.text)
            case Remark():
                yield Caption(block.text)
            case _:
                yield block


def first_rows(
    sections: Sequence[tuple[str, list[_Item]]], most: int
) -> tuple[list[tuple[str, list[_Item]]], int]:
    """And how many are left out."""
    kept = []
    for title, rows in sections:
        if most > 0:
            kept.append((title, rows[:most]))
        most -= len(rows)
    return kept, max(-most, 0)
