"""Samples in execution order, beside each arm's distribution."""

import math
from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from orchestrator.reports.formatting import time_unit
from orchestrator.reports.html import drawing
from orchestrator.reports.html.drawing import WIDTH, Look
from orchestrator.reports.html.samples import Floats, Panel, Trace

_MOST_ARMS = 16
_MOST_LINE_POINTS = 120
_BINS = 36
_FEWEST_FOR_A_SHAPE = 20
_AXIS_HEIGHT = 0.48


def draw_timeline(panel: Panel, looks: Mapping[str, Look], most_points: int) -> Markup:
    traces = {arm: panel.traces[arm] for arm in looks if arm in panel.traces}
    traces = dict(list(traces.items())[:_MOST_ARMS])
    unit, factor = panel.unit, 1.0
    if unit == "s":
        unit, factor = time_unit(float(np.median(trace.medians)) for trace in traces.values())
    limits = _limits(traces, factor)
    labels = drawing.shortened([looks[arm].name for arm in traces], 26)
    height = max(2.4, 0.27 * len(traces) + 0.7)
    figure = Figure(figsize=(WIDTH, height))
    bottom, tall = _AXIS_HEIGHT / height, 1 - (_AXIS_HEIGHT + 0.1) / height
    wide = 7.2 - drawing.text_width(labels)
    order = figure.add_axes((0.75 / WIDTH, bottom, wide / WIDTH, tall), yscale="log", ylim=limits)
    spread = figure.add_axes((8.1 / WIDTH, bottom, 2.75 / WIDTH, tall), xscale="log", xlim=limits)

    for y, (arm, trace) in enumerate(traces.items()):
        _in_order(order, trace, looks[arm], factor, most_points // len(traces))
        _distribution(spread, y, np.asarray(trace.samples) * factor, looks[arm])
    if failed := panel.failed_jobs[:most_points]:
        order.plot(failed, [limits[0]] * len(failed), "x", color=drawing.FAILURE, clip_on=False)

    is_relative = unit == "×"
    meaning = "relative to the median" if is_relative else unit
    order.set(xlim=(0.4, panel.job_count + 0.6), xlabel=panel.order, ylabel=meaning)
    order.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    order.grid(axis="y")
    spread.set(ylim=(len(traces) - 0.4, -0.6), xlabel=meaning)
    spread.set_yticks(range(len(traces)), labels, color=drawing.INK)
    spread.grid(axis="x")
    for axis, most in ((order.yaxis, 6), (spread.xaxis, 4)):
        drawing.mark_log_axis(axis, *limits, most=most, suffix="×" * is_relative)
    return drawing.as_svg(figure)


def _limits(traces: Mapping[str, Trace], factor: float) -> tuple[float, float]:
    """A rare stall is drawn at the edge, so that it does not flatten everything else."""
    ends = np.log([np.quantile(trace.samples, (0.005, 0.995)) for trace in traces.values()])
    padding = max((ends.max() - ends.min()) * 0.1, 0.005)
    return math.exp(ends.min() - padding) * factor, math.exp(ends.max() + padding) * factor


def _in_order(axes: Axes, trace: Trace, look: Look, factor: float, most_points: int) -> None:
    samples = np.clip(np.asarray(trace.samples) * factor, *axes.get_ylim())
    kept = _thinned(samples, most_points)
    axes.plot(
        np.asarray(trace.sample_jobs)[kept],
        samples[kept],
        look.marker,
        color=look.colour,
        markersize=2.8 if len(kept) > 60 else 4,
        markeredgewidth=0,
        alpha=0.45,
        clip_on=False,
    )
    count = len(trace.jobs)
    pieces = count if count <= _MOST_LINE_POINTS else _MOST_LINE_POINTS // 3
    places, medians = (
        [np.median(piece) for piece in np.array_split(np.asarray(values), pieces)]
        for values in (trace.jobs, trace.medians)
    )
    axes.plot(places, np.multiply(medians, factor), color=look.colour, linewidth=1.2, zorder=3)


def _thinned(samples: Floats, most: int) -> NDArray[np.intp]:
    """The extremes, and others at random: a stride could fall in step with the jobs."""
    some = np.random.default_rng(0).permutation(len(samples))[:most]
    return np.unique([*some, samples.argmin(), samples.argmax()])


def _distribution(axes: Axes, y: int, samples: Floats, look: Look) -> None:
    lowest, p5, p25, p50, p75, p95, highest = np.quantile(
        samples, (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)
    )
    if len(samples) >= _FEWEST_FOR_A_SHAPE and highest > lowest * (1 + 1e-6):
        bins = min(_BINS, 2 + int(math.sqrt(len(samples)) * 1.5))
        counts, edges = np.histogram(samples, np.geomspace(lowest, highest, bins + 1))
        half = np.repeat(counts / max(counts.max(), 1) * 0.42, 2)
        steps = np.repeat(edges, 2)[1:-1]
        axes.fill_between(steps, y - half, y + half, color=look.colour, alpha=0.3, linewidth=0)
    axes.hlines([y, y], [p5, p25], [p95, p75], color=look.colour, linewidth=[1, 3.5])
    axes.plot(p50, y, look.marker, color=look.colour, markeredgecolor="white", markersize=6.5)
