"""What goes into MLflow, as plain values. docs/mlflow.md lists the names, which are a contract."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from orchestrator.analysis.result import Result
from orchestrator.journal.records import ArmRecord, Job, Manifest
from orchestrator.reports.markdown import render_markdown
from orchestrator.reports.verdict_table import Row, rows_by_case
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import Scalar, case_key, describe, spell

_LONGEST_TAG = 7900
_LONGEST_PARAM = 6000


@dataclass(frozen=True)
class Point:
    value: float
    step: int
    time: float


@dataclass
class Run:
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    failed: bool = False
    series: dict[str, list[Point]] = field(default_factory=dict)


def parent_run(manifest: Manifest, result: Result) -> Run:
    verdicts = [row.verdict for row in result.comparisons]
    params = {
        **_sweep_params(manifest),
        "baseline": manifest.baseline,
        "arms": ", ".join(arm.name for arm in manifest.arms),
        "cases": len(manifest.cases),
        "plan": manifest.plan.model_dump(),
        "system": manifest.system,
    }
    return Run(
        name=_sweep_run_name(manifest),
        params=_flatten(params),
        metrics={f"verdicts.{verdict}": verdicts.count(verdict) for verdict in set(verdicts)},
        tags={"kind": "sweep", "mlflow.note.content": _description(result)},
        failed=all(row.status != "ok" for row in result.measurements),
    )


def child_runs(manifest: Manifest, result: Result, jobs: Iterable[Job]) -> Iterator[Run]:
    cases = {case.key: case for case in manifest.cases}
    arms = {arm.name: arm for arm in manifest.arms}
    series = _series(jobs, manifest.metric.name)
    for row in (row for rows in rows_by_case(result) for row in rows):
        key, arm = case_key(row.measurement.case), row.measurement.arm
        run = _child_run(manifest, cases[key], arms[arm], row)
        run.series = series.get((key, arm), {})
        yield run


def _child_run(manifest: Manifest, case: Case, arm: ArmRecord, row: Row) -> Run:
    own, compared = row.measurement, row.comparison
    params = {
        **case.params,
        **arm.varied,
        **arm.identity,
        **_sweep_params(manifest),
        "model": case.model or manifest.config["workload"] or manifest.name,
        "shape": case.shape or describe(case.params) or "none",
        "case": describe(case.params) or "none",
        "backend": arm.backend,
        "arm": arm.name,
        "runner": arm.settings["runner"],
        "settings": {key: value for key, value in arm.settings.items() if key != "runner"},
    }
    metrics: dict[str, float | None] = {
        own.metric: own.value,
        f"{own.metric}_low": own.low,
        f"{own.metric}_high": own.high,
        "microseconds": own.value * 1e6 if own.value and own.unit == "s" else None,
        "blocks": own.blocks,
        "sample_count": own.sample_count,
        "speedup": 1.0 if row.is_baseline and own.status == "ok" else None,
        **own.figures,
    }
    tags = {"kind": "measurement", "status": own.status, "cause": own.cause}
    tags["verdict"] = "baseline" if row.is_baseline else None
    if compared is not None:
        metrics |= {"speedup_low": compared.low, "speedup_high": compared.high}
        metrics |= compared.model_dump(
            include={
                "speedup",
                "blocks_needed",
                "drift_pct",
                "opening_gain_pct",
                "closing_gain_pct",
            }
        )
        tags |= compared.model_dump(include={"verdict", "baseline", "stop_reason"})
    return Run(
        name=" · ".join(filter(None, (arm.label, describe(case.params)))),
        params=_flatten(params),
        metrics={legal_key(key): value for key, value in metrics.items() if value is not None},
        tags={key: value[:_LONGEST_TAG] for key, value in tags.items() if value},
        failed=own.status != "ok",
    )


def _series(jobs: Iterable[Job], metric: str) -> dict[tuple[str, str], dict[str, list[Point]]]:
    by_child: dict[tuple[str, str], dict[str, list[Point]]] = {}
    for job in jobs:
        child = by_child.setdefault((case_key(job.case), job.arm), {})
        named = {f"samples.{metric}": job.samples, f"warmup.{metric}": job.warmup}
        named |= {f"samples.{name}": values for name, values in job.series.items()}
        for name, values in named.items():
            points = child.setdefault(legal_key(name), [])
            points += [Point(v, step, job.started) for step, v in enumerate(values, len(points))]
    return by_child


def _sweep_run_name(manifest: Manifest) -> str:
    return f"{manifest.name} {manifest.created:%Y-%m-%d %H:%M:%S}"


def _sweep_params(manifest: Manifest) -> dict[str, Any]:
    return {
        "sweep": manifest.name,
        "sweep_run": _sweep_run_name(manifest),
        "seed": manifest.seed,
        "order": manifest.plan.order,
        "host": manifest.system["host"],
        "cache": manifest.config["cache"] if manifest.config["workload"] else None,
    }


def _description(result: Result) -> str:
    text = render_markdown(result)
    if len(text) <= _LONGEST_TAG:
        return text
    whole_lines = text[: _LONGEST_TAG - 100].rpartition("\n")[0]
    return f"{whole_lines}\n\nThe rest is in the artifact `report.md`."


def legal_key(key: str) -> str:
    return re.sub(r"[^\w. -]", "_", key)[:250]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value not in (None, []):
            text = spell(value) if isinstance(value, Scalar) else str(value)
            flat[legal_key(f"{prefix}{key}")] = text[:_LONGEST_PARAM]
    return flat
