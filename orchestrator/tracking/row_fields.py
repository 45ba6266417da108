"""One row of a result in MLflow's terms. docs/mlflow.md lists the names, which are a contract."""

from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.reports.rows import Row
from orchestrator.tracking.descriptions import failure_description
from orchestrator.tracking.record import RunStatus
from orchestrator.vocabulary import describe

_COMPARISON_METRICS = {"speedup", "drift_pct", "opening_gain_pct", "closing_gain_pct"}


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


def metrics_of(row: Row) -> dict[str, Any]:
    own, compared = row.measurement, row.comparison
    if own.status != "ok":  # a CPU fallback has a value, which must not win a chart
        return {}
    metrics = {
        own.metric: own.value,  # first, since the compare page plots the first
        **{name: value for name, value in own.figures.items() if name != own.metric},
        f"{own.metric}_low": own.low,
        f"{own.metric}_high": own.high,
        "microseconds": own.value * 1e6 if own.value and own.unit == "s" else None,
        f"{own.metric}_stddev": own.stddev,
        "blocks": own.blocks,
        "sample_count": own.sample_count,
        "speedup": 1.0 if row.is_baseline else None,
    }
    if compared is not None:
        metrics |= compared.model_dump(include=_COMPARISON_METRICS)
        metrics |= {"speedup_low": compared.low, "speedup_high": compared.high}
    return metrics


def tags_of(row: Row, status: RunStatus) -> dict[str, Any]:
    """What a resume may change, or take away."""
    own, compared = row.measurement, row.comparison
    return {
        "kind": "measurement",
        "status": own.status,
        "cause": own.cause,
        "verdict": compared.verdict if compared else "baseline" if row.is_baseline else None,
        "baseline": compared and compared.baseline,
        "stop_reason": compared.stop_reason if compared and status != "RUNNING" else None,
        "blocks_needed": compared and compared.blocks_needed,
        "mlflow.source.name": "orchestrator",
        "mlflow.note.content": failure_description(own) if own.status != "ok" else None,
    }
