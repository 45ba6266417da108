"""What a report says, apart from how the terminal, Markdown or HTML draws it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Tone = Literal["", "good", "bad", "same", "unsure", "dim", "best", "tied"]

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Cell(NamedTuple):
    text: str
    tone: Tone = ""
    parts: tuple["Cell", ...] = ()
    """The same text in pieces, where their tones differ."""

    @classmethod
    def joined(cls, parts: Sequence["Cell"], separator: str) -> "Cell":
        pieces = tuple(piece for part in parts for piece in (cls(separator, "dim"), part))[1:]
        return cls("".join(piece.text for piece in pieces), parts=pieces)


class Header(NamedTuple):
    text: str
    is_number: bool = False
    drop_order: int = 0
    """A narrow terminal leaves out the columns with 1, then with 2, and never those with 0."""
    meaning: str = ""


@dataclass(frozen=True)
class Grid:
    headers: list[Header]
    sections: list[tuple[str, list[list[Cell]]]]
    """Rows under a title, which may be empty."""
    title_header: str = "case"

    @property
    def rows(self) -> Iterator[list[Cell]]:
        return (row for _, rows in self.sections for row in rows)

    @property
    def legend(self) -> list["Remark"]:
        meanings = dict.fromkeys(header.meaning for header in self.headers if header.meaning)
        return [Remark(meaning, "legend") for meaning in meanings]

    def flattened(self) -> "Grid":
        """With the titles as a first column."""
        if not any(title for title, _ in self.sections):
            return self
        rows = [[Cell(title), *row] for title, section in self.sections for row in section]
        return Grid([Header(self.title_header), *self.headers], [("", rows)])

    def only(self, columns: Sequence[int]) -> "Grid":
        sections = [
            (title, [[row[index] for index in columns] for row in rows])
            for title, rows in self.sections
        ]
        return Grid([self.headers[index] for index in columns], sections, self.title_header)

    def without_empty_columns(self) -> "Grid":
        columns = range(len(self.headers))
        return self.only([index for index in columns if any(row[index].text for row in self.rows)])


class Heading(NamedTuple):
    text: str


class Remark(NamedTuple):
    text: str
    kind: Literal["legend", "fact", "warning", "failure"]
    excerpt: str | None = None


class Verbatim(NamedTuple):
    """To be copied, so it is never wrapped."""

    text: str


Sheet = Sequence[Heading | Grid | Remark | Verbatim]


def printable(text: str) -> str:
    """Without the control characters by which a name in a log could steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(" ".join(text.split()))
