"""The figures that are derived from an arm's jobs, beside its value."""

from collections.abc import Sequence
from statistics import median

from orchestrator.analysis.blocks import Visit
from orchestrator.analysis.result import Measurement


def figures(visits: Sequence[Visit], seconds: float) -> dict[str, float]:
    names = dict.fromkeys(name for visit in visits for name in visit.readings)
    typical = {
        name: median(visit.readings[name] for visit in visits if name in visit.readings)
        for name in names
        if name not in Measurement.model_fields  # a program may call its own metric anything
    }
    for amount, rate in (("flops", "gflops"), ("bytes", "gb_per_sec")):
        if amount in typical:
            typical[rate] = typical[amount] / seconds / 1e9
    # Whichever ceiling would take longer to pass bounds the kernel, and so gives the larger share.
    shares = [
        typical[rate] / typical[f"peak_{rate}"]
        for rate in ("gflops", "gb_per_sec")
        if rate in typical and typical.get(f"peak_{rate}")
    ]
    if shares:
        typical["roofline_pct"] = 100 * max(shares)
    return typical
