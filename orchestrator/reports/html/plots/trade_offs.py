"""Each further metric against the first: what an arm pays for its gain."""

from collections.abc import Mapping

from orchestrator.analysis.result import Overall
from orchestrator.reports.html import drawing
from orchestrator.reports.html.forest import is_reversed
from orchestrator.reports.html.parts import Caption, Section, Tile, Tiles
from orchestrator.reports.html.scale import Scale, Span
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.wording import listed

PLACE = 11
_MOST_ARMS = 16
_MOST_NAMED = 8
_UNBOUNDED = 1e6
_CAPTION = Caption(
    "A marker is an arm against the baseline, over all cases, and its lines are its intervals. "
    "Up and to the right is better."
)


def section(subject: Subject) -> Section | None:
    rows = subject.result.overall
    spans: dict[str, dict[str, Span]] = {}
    for row in rows:
        if row.speedup and row.baseline == rows[0].baseline:
            spans.setdefault(row.metric, {row.baseline: (1, 1, 1)})[row.arm] = _span(row)
    arms = [arm for arm in subject.looks if all(arm in own for own in spans.values())]
    if len(spans) < 2 or not 2 < len(arms) <= _MOST_ARMS:
        return None
    first, *others = spans
    tiles = [
        _tile(subject, first, other, {arm: (spans[first][arm], spans[other][arm]) for arm in arms})
        for other in others
    ]
    return Section("trade-offs", "Trade-offs", [_CAPTION, subject.legend(arms), Tiles(tiles)])


def _span(row: Overall) -> Span:
    at = row.speedup or 1
    return row.low or at / _UNBOUNDED, at, row.high or at * _UNBOUNDED


def _tile(subject: Subject, across: str, up: str, points: Mapping[str, tuple[Span, Span]]) -> Tile:
    words = subject.words[across], subject.words[up]
    x_name, y_name = ("speed" if own.is_speed else own.noun for own in words)
    with drawing.chart(x_name, y_name) as chart:
        axes = chart.axes
        for arm, ((left, x, right), (bottom, y, top)) in points.items():
            look = subject.looks[arm]
            axes.plot([left, right], [y, y], [x, x], [bottom, top], color=look.colour, linewidth=1)
            axes.plot(x, y, look.marker, color=look.colour, markersize=6)
        x_scale, y_scale = (
            Scale.around_spans(point[index] for point in points.values()) for index in (0, 1)
        )
        axes.set(xscale="log", yscale="log", xlim=x_scale, ylim=y_scale)
        for axis, scale, own in zip(
            (axes.xaxis, axes.yaxis), (x_scale, y_scale), words, strict=True
        ):
            ticks = scale.inverse_ticks(5) if is_reversed(own) else scale.ticks(5)
            drawing.mark(axis, {tick: f"{text}×" for tick, text in ticks.items()})
        return Tile(f"{y_name} against {x_name}", chart.svg(), _remark(subject, points))


def _remark(subject: Subject, points: Mapping[str, tuple[Span, Span]]) -> str:
    """Names the arms whose intervals both lie wholly behind another arm's."""
    behind = [
        subject.looks[arm].name
        for arm, (x, y) in points.items()
        if any(x[2] < rival[0][0] and y[2] < rival[1][0] for rival in points.values())
    ]
    return f"Behind another arm on both: {listed(behind, _MOST_NAMED)}." if behind else ""
