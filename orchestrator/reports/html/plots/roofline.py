"""Kernels against their device's two ceilings: memory bandwidth and arithmetic."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from orchestrator.analysis.figures import cold_bytes
from orchestrator.analysis.result import Measurement
from orchestrator.reports.formatting import joined, significant
from orchestrator.reports.html import drawing
from orchestrator.reports.html.parts import Caption, Section, Tile, Tiles
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.html.subject import Subject
from orchestrator.system.opencl import names_of_the_cpu

PLACE = 40
_NEEDED = ("flops", "gflops", "peak_gflops", "peak_gb_per_sec")
_CAPTION = Caption(
    "A marker is an arm on a case. The line is what the device was measured to allow. Under its "
    "slope, memory bounds a kernel, which then gains by moving fewer bytes; under its flat part, "
    "arithmetic does. Arms that multiply 8-bit integers have the dashed line."
)


def section(subject: Subject) -> Section | None:
    processors = {
        name for run in subject.source.runs for name in names_of_the_cpu(run.manifest.system)
    }
    by_device: dict[tuple[str | None, str | None], list[Measurement]] = {}
    for row in subject.result.measurements:
        # Other metrics' rows, and a stage's, would count the whole kernel's work.
        is_whole = row.metric == "seconds" and not row.stage
        if is_whole and all(row.figures.get(name) for name in _NEEDED) and cold_bytes(row.figures):
            device = "CPU" if row.device in ("cpu", *processors) else row.device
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


def _intensity(row: Measurement) -> float:
    return row.figures["flops"] / cold_bytes(row.figures)


def _tile(subject: Subject, title: str, rows: Sequence[Measurement]) -> Tile:
    arithmetic = median(row.figures["peak_gflops"] for row in rows)
    bandwidth = median(row.figures["peak_gb_per_sec"] for row in rows)
    of_bytes = [peak for row in rows if (peak := row.figures.get("peak_int8_gops"))]
    highest = median(of_bytes or [arithmetic])
    ridges = [arithmetic / bandwidth, highest / bandwidth]
    across = Scale.around([*map(_intensity, rows), min(ridges) / 2, max(ridges) * 2])
    roof = [across.low * bandwidth, arithmetic, arithmetic]
    ceilings = f"Ceilings: {significant(bandwidth)} GB/s and {significant(arithmetic)} GFLOPS"
    with drawing.chart("operations per byte", "GFLOPS, higher is better") as chart:
        line: dict[str, Any] = {"color": drawing.INK, "linewidth": 1.2}
        chart.axes.plot([across.low, ridges[0], across.high], roof, **line)
        if of_bytes:
            chart.axes.plot([*ridges, across.high], [arithmetic, highest, highest], "--", **line)
            ceilings += f", or {significant(highest)} in 8-bit integers"
        for arm in dict.fromkeys(row.arm for row in rows):
            look, own = subject.looks[arm], [row for row in rows if row.arm == arm]
            xs, ys = [*map(_intensity, own)], [row.figures["gflops"] for row in own]
            chart.axes.plot(xs, ys, look.marker, color=look.colour, markersize=4.5, alpha=0.8)
        chart.log_x(across)
        chart.log_y(Scale.around([*roof, highest, *(row.figures["gflops"] for row in rows)]))
        return Tile(title, chart.svg(), f"{ceilings}.")
