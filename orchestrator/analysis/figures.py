"""The figures that are derived from an arm's jobs, beside its value."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from orchestrator.analysis.blocks import Visit
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.tails import pooled_tails
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.moments import Moments
from orchestrator.system.opencl import names_of_the_cpu

SPREAD = ("mean_seconds", "stddev_seconds", "min_seconds", "max_seconds")
_CEILINGS = ("peak_gb_per_sec", "peak_gflops", "peak_int8_gops")


def figures(
    visits: Sequence[Visit], seconds: float, ceilings: Mapping[str, float]
) -> dict[str, float]:
    names = dict.fromkeys(name for visit in visits for name in visit.readings)
    typical = {
        name: ceilings.get(name)
        or median(visit.readings[name] for visit in visits if name in visit.readings)
        for name in names
        if name not in Measurement.model_fields  # a program may call its own metric anything
    }
    for amount, rate in (("flops", "gflops"), ("bytes", "gb_per_sec")):
        if amount in typical:
            typical[rate] = typical[amount] / seconds / 1e9
    # Whichever ceiling would take longer to pass bounds the kernel, and so gives the larger share.
    bounds = (
        (typical.get("flops"), typical.get("peak_int8_gops", typical.get("peak_gflops"))),
        (cold_bytes(typical), typical.get("peak_gb_per_sec")),
    )
    if least_ns := [amount / peak for amount, peak in bounds if amount and peak]:
        typical["roofline_pct"] = 100 * max(least_ns) / 1e9 / seconds
    executions = [each for visit in visits for each in visit.executions]
    return typical | pooled_tails(visits) | _spread(executions)


def _spread(seconds: Sequence[float]) -> dict[str, float]:
    if len(seconds) < 2:
        return {}
    moments = Moments.of(seconds)
    values = moments.mean, math.sqrt(moments.variance), min(seconds), max(seconds)
    return dict(zip(SPREAD, values, strict=True))


def cold_bytes(figures: Mapping[str, float]) -> float:
    """Those that come from memory, and so are bound by its speed."""
    return figures.get("bytes", 0) - figures.get("warm_bytes", 0)


def shared_ceilings(case: CaseTally, manifest: Manifest) -> dict[str, dict[str, float]]:
    """By arm, and the same for all on one device. Each block counts once, as in an arm's value."""
    cpus = names_of_the_cpu(manifest.system)
    named = {arm.name: manifest.device_of(arm, case.host) for arm in manifest.arms}
    devices = {arm: "cpu" if device in cpus else device for arm, device in named.items()}
    of_blocks: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for block in case.blocks:
        readings = defaultdict(list)
        for (arm, _), visits in block.visits.items():
            for visit in visits:  # only those of the main metric have readings
                for name in visit.readings.keys() & _CEILINGS:
                    readings[devices[arm], name].append(visit.readings[name])
        for (device, name), values in readings.items():
            of_blocks[device][name].append(fmean(values))
    means = {
        device: {name: _typical_peak(values) for name, values in own.items()}
        for device, own in of_blocks.items()
    }
    return {arm: means.get(device, {}) for arm, device in devices.items()}


def _typical_peak(readings: Sequence[float]) -> float:
    """A stall does not lower a ceiling. A fast spell raises it, as it does the arms' values."""
    middle = median(readings)
    return fmean(max(reading, middle) for reading in readings)
