"""A forest plot: numbers with their intervals, as the rows of a table that also states them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from orchestrator.analysis.result import Comparison, Measurement, Overall
from orchestrator.analysis.unpaired import spread
from orchestrator.reports.html.scale import Scale, Span
from orchestrator.reports.sheet import Cell, Header, Tone
from orchestrator.reports.verdict_table import TONES, verdict_text
from orchestrator.reports.wording import Wording

_MOST_TICKS = 6
_WIDEST_INTERVAL = 3
_WIDEST_SPREAD = 0.9
BASELINE_CELLS = (Cell(""), Cell(""), Cell("baseline", "dim"))


class Mark(NamedTuple):
    at: float
    low: float | None = None
    high: float | None = None
    is_hollow: bool = False
    is_unbounded: bool = False


class Line(NamedTuple):
    name: str
    shade: int
    mark: Mark | None
    cells: Sequence[Cell]
    is_best: bool = False


@dataclass(frozen=True)
class Forest:
    name_header: str
    axis_title: str
    headers: Sequence[Header]
    """Of the lines' cells."""
    groups: Sequence[tuple[str, Sequence[Line]]]
    """Lines under a title, which may be empty."""
    margin: float | None = 0.0
    """Around 1. None if the numbers are not ratios."""
    is_reversed: bool = False
    """The axis counts the inverse of the marks, as for memory, of which less is further right."""

    @property
    def ticks(self) -> dict[float, str]:
        """None at the very ends, where half of its number would stick out."""
        ticks = (self.scale.inverse_ticks if self.is_reversed else self.scale.ticks)(_MOST_TICKS)
        return {tick: text for tick, text in ticks.items() if 3 < self.scale.percent(tick) < 97}

    @cached_property
    def scale(self) -> Scale:
        marks = (line.mark for _, lines in self.groups for line in lines if line.mark)
        spans = [(mark.low or mark.at, mark.at, mark.high or mark.at) for mark in marks]
        if self.margin is not None:
            near = 1 + max(2 * self.margin, 0.01)
            spans += [(end, end, end) for end in (1 / near, near)]
        return Scale.around_spans(spans, _WIDEST_INTERVAL)


def of_ratios(
    words: Wording,
    baselines: Sequence[str],
    headers: Sequence[Header],
    groups: Sequence[tuple[str, Sequence[Line]]],
    margin: float | None,
) -> Forest:
    """The lines' cells end with those of `cells_of`; `headers` lacks the last two."""
    baseline = baselines[0] if len(baselines) == 1 else "the baseline"
    axis = f"{'speed' if words.is_speed else words.noun} against {baseline}; right is better"
    headers = [*headers, Header("interval", is_number=True), Header("verdict")]
    return Forest("arm", axis, headers, groups, margin or 0, is_reversed(words))


def is_reversed(words: Wording) -> bool:
    """Whether a gain is told as less, as of memory."""
    return not words.is_speed and words.better == "lower"


def band(row: Measurement, factor: float = 1) -> Span:
    """With its interval, or the deviation that its file states."""
    value, share = row.value or 0, min(spread(row) or 0, _WIDEST_SPREAD)
    low, high = row.low or value * (1 - share), row.high or value * (1 + share)
    return low * factor, value * factor, high * factor


def mark_of(row: Comparison | Overall) -> Mark | None:
    if row.speedup is None:
        return None
    is_hollow = row.verdict in ("undecided", "unpaired", "failed")
    return Mark(
        row.speedup, row.low, row.high, is_hollow, row.verdict == "undecided" and not row.low
    )


def tone_of(verdict: str) -> Tone:
    return "bad" if verdict == "failed" else TONES.get(verdict, "unsure")


def cells_of(row: Comparison | Overall, words: Wording) -> list[Cell]:
    """The change, its interval and the verdict."""
    said = verdict_text(row, words) if isinstance(row, Comparison) else words.verdict(row.verdict)
    verdict = Cell(said, tone_of(row.verdict))
    return [Cell(words.change(row), "best"), Cell(words.interval(row), "dim"), verdict]
