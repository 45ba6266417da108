"""What the charts share: their size and axes, and the way from a figure to inline SVG."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from markupsafe import Markup

from orchestrator.analysis.result import Measurement
from orchestrator.reports.formatting import scaled_unit
from orchestrator.reports.html.looks import PALETTE
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.sheet import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import SubFigure

INK, FAINT, RULE, PAPER, FAILURE = "#1c2330", "#5d6878", "#e3e7ed", "#ffffff", "#b34700"
_THEMED = {INK: "ink", FAINT: "faint", RULE: "rule", PAPER: "paper", FAILURE: "bad"} | {
    colour: f"arm{shade}" for shade, colour in enumerate(PALETTE)
}
# In inches. A chart fills a phone's width, and half of a wider page.
WIDTH, HEIGHT = 4.8, 2.9
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.7, 0.2, 0.46, 0.24
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "orchestrator",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": FAINT,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": FAINT,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.bottom": False,
    "ytick.left": False,
}
_TAG = re.compile(r"<[^>]*>")
_COLOUR = re.compile("|".join(_THEMED))
_BALLAST = re.compile(r'(?<=\d\.\d\d)\d+| id="[\w.]+_\d+"|\n| +(?= )')


class Chart:
    """One pair of axes. Draw in this module's colours and the arms': those follow the theme."""

    def __init__(self, x_title: str, y_title: str, canvas: "SubFigure | None" = None) -> None:
        from matplotlib.figure import Figure

        self._figure = canvas or Figure(figsize=(WIDTH, HEIGHT))
        wide, tall = WIDTH - _LEFT - _RIGHT, HEIGHT - _BOTTOM - _TOP
        box = _LEFT / WIDTH, _BOTTOM / HEIGHT, wide / WIDTH, tall / HEIGHT
        self.axes: Axes = self._figure.add_axes(box)
        self.axes.grid(axis="y")
        # Not as the axes' own labels, whose placing doubles the time that a chart takes.
        self._figure.text(box[0] + box[2] / 2, 0.02, one_line(x_title), ha="center")
        self._figure.text(0.005, 0.95, one_line(y_title))
        self.axes.xaxis.set_label_coords(0, 0)
        self.axes.yaxis.set_label_coords(0, 0)
        self.axes.set_title("", y=1)

    def log_x(self, scale: Scale) -> None:
        self.axes.set(xscale="log", xlim=scale)
        mark(self.axes.xaxis, scale.ticks(6))

    def log_y(self, scale: Scale, suffix: str = "") -> None:
        self.axes.set(yscale="log", ylim=scale)
        mark(self.axes.yaxis, {tick: text + suffix for tick, text in scale.ticks(6).items()})

    def svg(self) -> Markup:
        """matplotlib escapes all text in it."""
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        text = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(self._figure.figure).print_svg(text, metadata=no_metadata)  # type: ignore[no-untyped-call]
        svg = text.getvalue()
        return Markup(_TAG.sub(_themed, svg[svg.index("<svg") :]))


@contextmanager
def style() -> Iterator[None]:
    """A chart looks the same whatever the user's matplotlibrc says."""
    import matplotlib.style  # slow to import, and a page may have no chart

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        yield


@contextmanager
def chart(x_title: str, y_title: str) -> Iterator[Chart]:
    with style():
        yield Chart(x_title, y_title)


def axis_unit(rows: Sequence[Measurement]) -> tuple[str, float]:
    """That of the largest value, which keeps the axis's numbers short; and the factor to it."""
    return scaled_unit(rows[0].unit, [max(row.value or 0 for row in rows) or 1])


def mark(axis: "Axis", ticks: Mapping[float, str]) -> None:
    from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator

    axis.set_major_locator(FixedLocator(list(ticks)))
    axis.set_major_formatter(FixedFormatter(list(ticks.values())))
    axis.set_minor_locator(NullLocator())


def _themed(tag: re.Match[str]) -> str:
    return _COLOUR.sub(lambda colour: f"var(--{_THEMED[colour[0]]})", _BALLAST.sub("", tag[0]))
