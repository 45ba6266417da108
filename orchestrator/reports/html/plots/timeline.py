"""Samples in execution order, beside each arm's distribution."""

import math
from collections.abc import Mapping
from itertools import islice
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from orchestrator.reports.formatting import joined
from orchestrator.reports.html import drawing, samples
from orchestrator.reports.html.looks import Look
from orchestrator.reports.html.parts import Caption, Section, Tile, Tiles
from orchestrator.reports.html.samples import Floats, Panel, Trace
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.html.subject import Subject
from orchestrator.vocabulary import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLACE = 70
_MOST_CHARTS = 6
_MOST_ARMS = 8
_MOST_POINTS = 700
"""In a chart."""
_MOST_LINE_POINTS = 60
_BINS = 30
_FEWEST_FOR_A_SHAPE = 20
_OF_JOBS = (
    "Points are samples, thinned where they are many, and lines follow the jobs' medians; a cross "
    "is a failed job. Lines that move together show drift, which interleaving cancels."
)
_OF_FILES = "Points are samples, in the order in which the files list them."
_OF_DISTRIBUTIONS = (
    "On the right, the marker is the median, the bar the middle half, and the whisker the 5th to "
    "95th percentile."
)


def section(subject: Subject) -> Section | None:
    if not (panels := samples.gather(subject.source)):
        return None
    present = [arm for arm in subject.looks if any(arm in panel.traces for panel in panels)]
    leaders = (arm for own in subject.result.overall_rankings for arm in own.order)
    wanted = dict.fromkeys(arm for arm in (present[0], *leaders, *present) if arm in present)
    kept = set(islice(wanted, _MOST_ARMS))
    looks = {arm: subject.looks[arm] for arm in present if arm in kept}
    captions = [_OF_JOBS if subject.source.runs else _OF_FILES, _OF_DISTRIBUTIONS]
    if rest := len(present) - len(looks):
        captions.append(f"Left out: {counted(rest, 'more arm')}.")
    panels = [panel for panel in panels if panel.traces.keys() & looks.keys()]
    tiles = []
    wholes = [panel for panel in panels if panel.quantity == panels[0].quantity]
    if subject.source.runs and len(wholes) > 1:
        title = "All cases: each job, relative to its arm's median on that case"
        tiles.append(Tile(title, _draw(samples.relative_to_own_median(wholes), looks)))
    if len(panels) > (room := _MOST_CHARTS - len(tiles)):
        captions.append(f"Of {len(panels):,} charts, these are the {room} least steady.")
        panels = sorted(panels, key=lambda panel: -panel.unsteadiness)[:room]
    for panel in panels:
        metric, stage = panel.quantity
        title = joined(subject.case_title(panel.case), subject.metric_title(metric), stage)
        tiles.append(Tile(title, _draw(panel, looks)))
    parts = Caption(" ".join(captions)), subject.legend(looks), Tiles(tiles)
    return Section("samples", "Samples", parts)


def _draw(panel: Panel, looks: Mapping[str, Look]) -> Markup:
    traces = {arm: panel.traces[arm] for arm in looks if arm in panel.traces}
    unit, factor = drawing.axis_unit(panel.rows) if panel.rows else ("", 1.0)
    # A rare stall is drawn at the edge, so that it does not flatten everything else.
    ends = (np.quantile(trace.samples, (0.005, 0.995)) * factor for trace in traces.values())
    scale = Scale.around(float(end) for pair in ends for end in pair)
    count = panel.job_count
    lane = count * min(0.09, 0.4 / len(traces))
    with drawing.chart(panel.order, unit) as chart:
        axes = chart.axes
        for index, (arm, trace) in enumerate(traces.items()):
            values = np.clip(np.asarray(trace.samples) * factor, *scale)
            _in_order(axes, trace, values, looks[arm], factor, _MOST_POINTS // len(traces))
            _distribution(axes, count + 0.6 + lane * (index + 1), lane, values, looks[arm])
        if failed := panel.failed_jobs[:_MOST_POINTS]:
            axes.plot(failed, [scale.low] * len(failed), "x", color=drawing.FAILURE, clip_on=False)
        axes.set_xlim(0.4, count + 0.6 + lane * (len(traces) + 0.5))
        places = dict.fromkeys((1, (count + 1) // 2, count))
        drawing.mark(axes.xaxis, {place: f"{place:,}" for place in places})
        chart.log_y(scale, "" if panel.rows else "×")
        return chart.svg()


def _in_order(
    axes: "Axes", trace: Trace, values: Floats, look: Look, factor: float, most_points: int
) -> None:
    kept = _thinned(values, most_points)
    axes.plot(
        trace.sample_places[kept],
        values[kept],
        look.marker,
        color=look.colour,
        markersize=2.4 if len(kept) > 60 else 3.5,
        markeredgewidth=0,
        alpha=0.45,
        clip_on=False,
    )
    pieces = min(len(trace.jobs), _MOST_LINE_POINTS)
    places, medians = (
        [median(piece.tolist()) for piece in np.array_split(np.asarray(own), pieces)]
        for own in (trace.jobs, trace.medians)
    )
    axes.plot(places, np.multiply(medians, factor), color=look.colour, linewidth=1, zorder=3)


def _thinned(values: Floats, most: int) -> NDArray[np.intp]:
    """The extremes, and others at random: a stride could fall in step with the jobs."""
    some = np.random.default_rng(0).permutation(len(values))[:most]
    return np.unique([*some, values.argmin(), values.argmax()])


def _distribution(axes: "Axes", x: float, width: float, values: Floats, look: Look) -> None:
    lowest, p5, p25, p50, p75, p95, highest = np.quantile(
        values, (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)
    )
    if len(values) >= _FEWEST_FOR_A_SHAPE and highest > lowest * (1 + 1e-6):
        bins = min(_BINS, 2 + int(math.sqrt(len(values)) * 1.5))
        counts, edges = np.histogram(values, np.geomspace(lowest, highest, bins + 1))
        half = np.repeat(counts / max(counts.max(), 1) * 0.45 * width, 2)
        steps = np.repeat(edges, 2)[1:-1]
        axes.fill_betweenx(steps, x - half, x + half, color=look.colour, alpha=0.3, linewidth=0)
    axes.vlines([x, x], [p5, p25], [p95, p75], color=look.colour, linewidth=[0.8, 3])
    axes.plot(x, p50, look.marker, color=look.colour, markeredgecolor=drawing.PAPER, markersize=5.5)
