"""Kernels against their device's two ceilings: memory bandwidth and arithmetic."""

from collections.abc import Sequence
from statistics import median

from orchestrator.analysis.result import Measurement
from orchestrator.analysis.source import Source
from orchestrator.reports.formatting import significant
from orchestrator.reports.html import drawing
from orchestrator.reports.html.parts import Caption, Section, Tile, Tiles, joined
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.html.subject import Subject

PLACE = 40
_NEEDED = ("gflops", "gb_per_sec", "peak_gflops", "peak_gb_per_sec")
_CAPTION = Caption(
    "A marker is an arm on a case. The line is what the device was measured to allow. Under its "
    "slope, memory bounds a kernel, which then gains by moving fewer bytes; under its flat part, "
    "arithmetic does. Data that stays in a cache, and integer arithmetic, can pass the line."
)


def section(subject: Subject) -> Section | None:
    processors = _processors(subject.source)
    by_device: dict[tuple[str | None, str | None], list[Measurement]] = {}
    for row in subject.result.measurements:
        # Other metrics' rows, and a stage's, would count the whole kernel's work.
        is_whole = row.metric == "seconds" and not row.stage
        if is_whole and all(row.figures.get(name) for name in _NEEDED):
            device = "CPU" if row.device in processors else row.device
            by_device.setdefault((row.host, device), []).append(row)
    if not by_device:
        return None
    names_hosts = len({host for host, _ in by_device}) > 1
    tiles = [
        _tile(subject, joined(device, host if names_hosts else None), rows)
        for (host, device), rows in by_device.items()
    ]
    legend = subject.legend(row.arm for rows in by_device.values() for row in rows)
    return Section("roofline", "Roofline", [_CAPTION, legend, Tiles(tiles)])


def _processors(source: Source) -> set[str]:
    """The names of the host's CPU: Python arms and OpenCL each have their own."""
    devices = (own for run in source.runs for own in run.manifest.system.get("opencl", {}).values())
    return {"cpu", *(device["name"] for device in devices if device.get("kind") == "cpu")}


def _intensity(row: Measurement) -> float:
    return row.figures["gflops"] / row.figures["gb_per_sec"]


def _tile(subject: Subject, title: str, rows: Sequence[Measurement]) -> Tile:
    arithmetic = median(row.figures["peak_gflops"] for row in rows)
    bandwidth = median(row.figures["peak_gb_per_sec"] for row in rows)
    ridge = arithmetic / bandwidth
    across = Scale.around([*map(_intensity, rows), ridge / 2, ridge * 2])
    corners = [across.low, ridge, across.high]
    roof = [across.low * bandwidth, arithmetic, arithmetic]
    with drawing.chart("operations per byte", "GFLOPS, higher is better") as chart:
        chart.axes.plot(corners, roof, color=drawing.INK, linewidth=1.2)
        for arm in dict.fromkeys(row.arm for row in rows):
            look, own = subject.looks[arm], [row for row in rows if row.arm == arm]
            xs, ys = [*map(_intensity, own)], [row.figures["gflops"] for row in own]
            chart.axes.plot(xs, ys, look.marker, color=look.colour, markersize=4.5, alpha=0.8)
        chart.log_x(across)
        chart.log_y(Scale.around([*roof, *(row.figures["gflops"] for row in rows)]))
        ceilings = f"Ceilings: {significant(bandwidth)} GB/s and {significant(arithmetic)} GFLOPS."
        return Tile(title, chart.svg(), ceilings)
