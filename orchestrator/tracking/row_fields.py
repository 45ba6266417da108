"""The rows of one arm in MLflow's terms. docs/mlflow.md lists the names, which are a contract."""

from collections.abc import Iterator, Sequence
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.reports.rows import Row
from orchestrator.tracking.descriptions import failure_description
from orchestrator.tracking.metric_keys import MetricKeys
from orchestrator.tracking.record import RunStatus
from orchestrator.vocabulary import describe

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
    for row, suffix in _suffixed(rows, keys):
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
    return metrics | {
        "microseconds": main.value * 1e6 if main.value and main.unit == "s" else None,
        "blocks": main.blocks,
        "sample_count": main.sample_count,
    }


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
        **{f"verdict{suffix}": _verdict(row) for row, suffix in _suffixed(rows, keys)},
        "slower_in": ", ".join(slower),
        "baseline": compared and compared.baseline,
        "stop_reason": compared.stop_reason if compared and status != "RUNNING" else None,
        "blocks_needed": max((each.blocks_needed or 0 for each in comparisons), default=None),
        "mlflow.source.name": "orchestrator",
        "mlflow.note.content": failure_description(own) if own.status != "ok" else None,
    }


def _verdict(row: Row) -> str | None:
    return row.comparison.verdict if row.comparison else "baseline" if row.is_baseline else None


def _suffixed(rows: Sequence[Row], keys: MetricKeys) -> Iterator[tuple[Row, str]]:
    """`speedup` is the main metric's, and `speedup.recall` another's."""
    yield rows[0], ""
    for row in rows[1:]:
        yield row, f".{keys.of(row.measurement.metric)}"
