"""The rows of one arm in MLflow's terms. docs/mlflow.md lists the names, which are a contract."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.reports.rows import Row
from orchestrator.tracking.descriptions import failure_description
from orchestrator.tracking.metric_keys import MetricKeys
from orchestrator.tracking.record import RunStatus
from orchestrator.tracking.text import legal_key
from orchestrator.vocabulary import Params, Scalar, describe

_DIAGNOSTICS = {"drift_pct", "opening_gain_pct", "closing_gain_pct"}


def shape_of(own: Measurement) -> str:
    case = own.case
    if "shape" in case or "test" in case:
        return str(case.get("shape", case.get("test")))
    if case.keys() >= {"m", "n", "k"}:
        return f"{case['m']}×{case['n']}×{case['k']}"
    return describe({key: value for key, value in case.items() if key != "model"}) or "none"


def case_name(own: Measurement) -> str:
    """Short, since the UI cuts names off."""
    case = dict(own.case)
    words = [str(case.pop(key)) for key in ("model", "test") if key in case]
    if case.keys() >= {"m", "n", "k"}:
        words.append("×".join(str(case.pop(key)) for key in "mnk"))
    return " ".join(filter(None, [*words, describe(case)]))


def metrics_of(rows: Sequence[Row], keys: MetricKeys) -> dict[str, Any]:
    """`rows` are of one arm, the main metric's first."""
    main = rows[0].measurement
    if main.status != "ok":  # a CPU fallback has a value, which must not win a chart
        return {}
    metrics: dict[str, Any] = {keys.of(main.metric): None}  # the compare page plots the first
    metrics |= {keys.of(name): value for name, value in main.figures.items()}
    for row, suffix in suffixed(rows, keys):
        own, key = row.measurement, keys.of(row.measurement.metric)
        metrics |= {
            key: own.value,
            f"{key}_low": own.low,
            f"{key}_high": own.high,
            f"{key}_stddev": own.stddev,
            f"speedup{suffix}": 1.0 if row.is_baseline else None,
        }
        if compared := row.comparison:
            metrics |= {
                f"speedup{suffix}": compared.speedup,
                f"speedup_low{suffix}": compared.low,
                f"speedup_high{suffix}": compared.high,
            }
    if compared := rows[0].comparison:
        metrics |= compared.model_dump(include=_DIAGNOSTICS)
    # A filter by test would hide the arms that crashed before they came to any.
    if (test := main.case.get("test")) and main.stage is None:
        metrics[f"{keys.of(main.metric)} by test/{legal_key(str(test))[:100]}"] = main.value
    return metrics | {
        "microseconds": main.value * 1e6 if main.value and main.unit == "s" else None,
        "blocks": main.blocks,
        "sample_count": main.sample_count,
    }


def axes_of(cases: Iterable[Params]) -> list[str]:
    """The keys over which a curve can be drawn. MLflow's steps are whole numbers."""
    values: dict[str, set[Scalar]] = {}
    for key, value in (item for case in cases for item in case.items()):
        values.setdefault(key, set()).add(value)
    return [
        key
        for key, own in values.items()
        if len(own) > 1 and all(type(value) is int and 0 <= value < 2**53 for value in own)
    ]


def curve_points(
    own: Measurement, metrics: dict[str, Any], main: str, axes: Sequence[str]
) -> Iterator[tuple[str, Any, int]]:
    """A key, a value and its step. Only a chart over steps has lines and a logarithmic scale."""
    names = ("microseconds" if own.unit == "s" else main, "gflops")
    for axis in axes if own.stage is None else ():
        for name in names if axis in own.case else ():
            key = f"over {legal_key(axis)[:100]}/{name}"
            yield key, metrics.get(name), int(own.case[axis])


def tags_of(rows: Sequence[Row], keys: MetricKeys, status: RunStatus) -> dict[str, Any]:
    """What a resume may change, or take away."""
    own = rows[0].measurement
    comparisons = [row.comparison for row in rows if row.comparison]
    compared = comparisons[0] if comparisons else None
    slower = (keys.of(each.metric) for each in comparisons if each.verdict == "slower")
    return {
        "kind": "measurement",
        "metric": own.metric,
        "shape": shape_of(own).replace("×", "x"),  # the param's sign is on no keyboard
        "status": own.status,
        "cause": own.cause,
        **{f"verdict{suffix}": _verdict(row) for row, suffix in suffixed(rows, keys)},
        "slower_in": ", ".join(slower),
        "baseline": compared and compared.baseline,
        "stop_reason": compared.stop_reason if compared and status != "RUNNING" else None,
        "blocks_needed": max((each.blocks_needed or 0 for each in comparisons), default=None),
        "seconds_needed": math.ceil(max((c.seconds_needed or 0 for c in comparisons), default=0)),
        "mlflow.source.name": "orchestrator",
        "mlflow.source.git.commit": own.commit,
        "mlflow.note.content": failure_description(own) if own.status != "ok" else None,
    }


def _verdict(row: Row) -> str | None:
    return row.comparison.verdict if row.comparison else "baseline" if row.is_baseline else None


def suffixed(rows: Sequence[Row], keys: MetricKeys) -> Iterator[tuple[Row, str]]:
    """`speedup` is the main metric's, and `speedup.recall` another's."""
    yield rows[0], ""
    for row in rows[1:]:
        yield row, f".{keys.of(row.measurement.metric)}"
