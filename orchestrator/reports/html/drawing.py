"""What the plots share: colours, axes, and the way from a figure to inline SVG."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import matplotlib.style
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from orchestrator.reports.sheet import one_line

WIDTH = 11.0
"""Of every figure, in inches."""
INK, FAINT, RULE, FAILURE = "#1c2330", "#5d6878", "#e3e7ed", "#b34700"

# Okabe and Ito's colours, which stay apart in each kind of colour blindness. Their yellow is
# darkened for a white page, and each arm has a marker of its own as well.
_COLOURS = ("#3d4551", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8f8420")
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("<", "◀"), (">", "▶"))
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "orchestrator",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#aab2bf",
    "axes.labelcolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


@dataclass(frozen=True)
class Look:
    name: str
    colour: str
    marker: str
    symbol: str
    """The marker as a character, for a legend."""


def looks(names: Mapping[str, str]) -> dict[str, Look]:
    """By arm, from each arm and its display name."""
    return {
        arm: Look(name, _COLOURS[index % len(_COLOURS)], *_MARKERS[index % len(_MARKERS)])
        for index, (arm, name) in enumerate(names.items())
    }


@contextmanager
def styled() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        yield


def as_svg(figure: Figure) -> Markup:
    """matplotlib escapes all text in it."""
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=no_metadata)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])


def shortened(labels: Sequence[str], longest: int) -> list[str]:
    """Those that would then look alike are numbered."""
    half = longest // 2
    whole = [one_line(label) for label in labels]
    short = [text if len(text) <= longest else f"{text[:half]}…{text[-half:]}" for text in whole]
    if len(set(short)) == len(set(whole)):
        return short
    return [f"{number}. {text}" for number, text in enumerate(short, start=1)]


def pieces(name: str) -> list[str]:
    """A name, cut wherever it may go on to another line."""
    return re.split(r"(?<=[_:, ])(?!_)", name)


def two_lines(name: str, longest: int) -> str:
    if len(name) <= longest:
        return name
    middle = len(name) // 2
    cuts = [
        cut for cut in accumulate(map(len, pieces(name))) if max(cut, len(name) - cut) <= longest
    ]
    cut = min(cuts, key=lambda cut: abs(cut - middle), default=middle)
    return f"{name[:cut]}\n{name[cut:]}"


def text_width(labels: Iterable[str]) -> float:
    """In inches, with some room. The font that is measured is wider than most browsers' own."""
    longest = sorted(labels, key=len)[-8:]
    sizes = (
        text_to_path.get_text_width_height_descent(t, FontProperties(), False) for t in longest
    )
    return max((size[0] for size in sizes), default=0) / 72 + 0.2


def mark_log_axis(axis: Axis, low: float, high: float, most: int, suffix: str = "") -> None:
    """Round numbers on a logarithmic axis, whether it spans a percent or a factor of 1,000."""
    axis.set_major_locator(FixedLocator(_round_numbers(low, high, most)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}{suffix}"))


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    if high / low < 4:
        even = MaxNLocator(most + 1, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [float(tick) for tick in even if low <= tick <= high]
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [step * 10.0**decade for decade in decades for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most) or 1]
