"""A source as MLflow runs. docs/mlflow.md lists the names, which are a contract."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median
from typing import Any, get_args

from orchestrator.analysis.result import Measurement
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.journal.records import Manifest
from orchestrator.reports.rows import Row, rows_by_case
from orchestrator.spec.cases import Case
from orchestrator.tracking import text
from orchestrator.tracking.artifacts import artifacts_of
from orchestrator.tracking.descriptions import sweep_description
from orchestrator.tracking.metric_keys import MetricKeys
from orchestrator.tracking.record import Record, Run, RunStatus, Series
from orchestrator.tracking.row_fields import (
    axes_of,
    case_name,
    curve_points,
    metrics_of,
    shape_of,
    tags_of,
)
from orchestrator.tracking.samples import Trace, Traces
from orchestrator.tracking.standings import Standings
from orchestrator.vocabulary import Verdict, case_key, describe


@dataclass(frozen=True)
class _Planned:
    """A case, and the run directory that measures it."""

    case: Case
    run: StoredRun
    is_live: bool


def record_of(source: Source) -> Record:
    return _Builder(source).record()


class _Builder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._planned: dict[str, _Planned] = {}
        for run in source.runs:
            is_live = not run.is_finished and run.directory.is_being_written()
            self._planned |= {case.key: _Planned(case, run, is_live) for case in run.manifest.cases}
        self._is_live = any(planned.is_live for planned in self._planned.values())
        self._traces = Traces(source.runs)
        self._keys = MetricKeys(name for run in source.runs for name in run.tally.metrics)
        self._standings = Standings(source.result, self._keys)
        self._axes = axes_of(row.case for row in source.result.measurements)
        started = _start_of(source)
        self._start_ms = int(started.timestamp() * 1000)
        if source.runs:
            self._sweep = source.result.name
            self._name = f"{self._sweep} {started:%Y-%m-%d %H:%M:%S} UTC"
        else:  # people tell their logs apart by folder, as in before/ and after/
            self._sweep = source.path.resolve().parent.name
            self._name = f"{self._sweep}/{source.path.name}"

    def record(self) -> Record:
        children = list(self._children())
        return Record(
            id=self._source.id,
            job_count=sum(run.tally.job_count for run in self._source.runs),
            parent=self._parent(),
            children=children,
            artifacts=artifacts_of(self._source, self._is_live),
            columns=self._columns(children),
            file=self._source.path.resolve() if self._source.path.is_file() else None,
        )

    def _columns(self, children: list[Run]) -> list[str]:
        """The keys that were varied or swept, and the other metrics that get verdicts."""
        params = {key for child in children for key in child.params}
        rows, runs = self._source.result.measurements, self._source.runs
        named = [("vary.", key) for row in rows for key in row.varied or ()]
        named += [("case.", key) for run in runs for key in run.swept]
        columns = []
        for prefix, name in dict.fromkeys(named):
            long = text.legal_key(prefix + name)
            columns.append(f"params.`{long if long in params else text.legal_key(name)}`")
        for manifest in (run.manifest for run in runs):
            for key in (self._keys.of(n) for n in manifest.judged if n != manifest.metric.name):
                columns += [f"metrics.`{key}`", f"tags.`verdict.{key}`"]
        return list(dict.fromkeys(columns))

    def _parent(self) -> Run:
        source, result = self._source, self._source.result
        params = self._sweep_params() | {"system": source.system}
        if source.runs:
            params |= _shared_params(source.runs[0].manifest, source.job_configs)
        verdicts = Counter(row.verdict for row in result.comparisons)
        counts = {f"verdicts.{verdict}": verdicts[verdict] for verdict in get_args(Verdict)}
        overall = self._standings.over_all()
        tags = overall.tags | {
            "kind": "sweep",
            "path": str(source.path.resolve()),
            "mlflow.source.name": "orchestrator",
        }
        return Run(
            key="sweep",
            name=text.run_name(self._name),
            status=self._parent_status(),
            start_ms=self._start_ms,
            end_ms=max(self._start_ms, self._traces.end_ms),
            params=text.as_params(params),
            metrics=text.as_metrics((counts if result.comparisons else {}) | overall.metrics),
            tags=text.as_tags(
                tags | {"mlflow.note.content": sweep_description(result, self._is_live)}
            ),
        )

    def _parent_status(self) -> RunStatus:
        if self._is_live:
            return "RUNNING"
        if not self._source.is_finished:
            return "KILLED"
        measured = any(row.status == "ok" for row in self._source.result.measurements)
        return "FINISHED" if measured else "FAILED"

    def _sweep_params(self) -> dict[str, Any]:
        return {"sweep": self._sweep, "sweep_run": self._name}

    def _children(self) -> Iterator[Run]:
        seen: Counter[str] = Counter()
        for case in rows_by_case(self._source.result):
            planned = self._planned.get(case_key(case[0].measurement.case))
            # Another program's metrics each have a status and settings of their own.
            groups = _by_arm_and_stage(case) if planned else [[row] for row in case]
            has_several = len({rows[0].measurement.metric for rows in groups}) > 1
            for rows in groups:
                own = rows[0].measurement
                identity = json.dumps([case_key(own.case), own.arm, own.metric, own.stage])
                seen[identity] += 1  # a foreign file may repeat a row
                key = hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:16]
                metric = own.metric if has_several else None
                status = _child_status(own, case, planned)
                # Beside the charts, nothing else tells why it has no bar.
                failed = "failed" if status == "FAILED" and not planned else None
                name = text.run_name(
                    own.label or own.arm, failed, own.stage, metric, case_name(own)
                )
                if not (own.status == "incomplete" and status == "RUNNING"):
                    yield self._child(key, name, rows, status, planned)

    def _child(
        self, key: str, name: str, rows: list[Row], status: RunStatus, planned: _Planned | None
    ) -> Run:
        own = rows[0].measurement
        trace = self._traces.of(own)
        series = self._series(trace, own.stage) if trace else self._foreign_series(own)
        standing = self._standings.in_case(rows)
        tags = {"step": trace.step if trace else None} | standing.tags
        metrics = metrics_of(rows, self._keys)
        for line, steps in series.items() if metrics else ():
            if line.startswith("samples."):  # a program's metric without a verdict has no row
                metrics.setdefault(line.removeprefix("samples."), median(steps.values))
        points = list(curve_points(own, metrics, self._keys.of(own.metric), self._axes))
        metrics |= {curve: value for curve, value, _ in points}
        return Run(
            key=key,
            name=name,
            status=status,
            start_ms=trace.start_ms if trace else self._start_ms,
            end_ms=trace.end_ms if trace else self._start_ms,
            params=text.as_params(self._child_params(own, planned)),
            metrics=text.as_metrics(metrics | standing.metrics),
            tags=text.as_tags(tags_of(rows, self._keys, status) | tags),
            series=series,
            steps={curve: step for curve, _, step in points},
        )

    def _series(self, trace: Trace, stage: str | None) -> dict[str, Series]:
        return {
            f"{kind}.{self._keys.of(quantity.metric)}": series
            for (kind, quantity), series in trace.series.items()
            if quantity.stage == stage
        }

    def _foreign_series(self, own: Measurement) -> dict[str, Series]:
        series = Series()
        series.extend(own.samples or [], self._start_ms)
        return {f"samples.{self._keys.of(own.metric)}": series} if series.values else {}

    def _child_params(self, own: Measurement, planned: _Planned | None) -> dict[str, Any]:
        fixed = self._sweep_params() | {
            "model": own.case.get("model", self._sweep),
            "shape": shape_of(own),
            "case": describe(own.case) or "none",
            "backend": own.backend or own.arm,
            "arm": own.arm,
            "stage": own.stage,
            "host": own.host,
            "device": own.device,
        }
        chosen = {"case": own.case, "vary": own.varied or {}}
        facts: dict[str, Any] = {"system": self._source.system, "settings": own.settings}
        if planned is not None:
            manifest = planned.run.manifest
            [arm] = [arm for arm in manifest.arms if arm.name == own.arm]
            fixed |= _run_params(manifest) | {"backend": arm.backend}
            model = planned.case.model or manifest.config["workload"] or manifest.name
            fixed["model"] = own.case.get("model", own.model or model)
            settings = dict(arm.settings)
            facts = {**arm.identity, "runner": settings.pop("runner"), "settings": settings}
            facts["model_file"] = manifest.models.get(
                planned.case.model or settings.get("model", "")
            )
            facts["system"] = _system_of(manifest, own.host)
        # The user's keys keep their own names, unless one of those above has another value.
        for prefix, values in chosen.items():
            for key, value in values.items():
                fixed[key if fixed.get(key, value) == value else f"{prefix}.{key}"] = value
        return facts | fixed


def _by_arm_and_stage(case: list[Row]) -> list[list[Row]]:
    groups: dict[tuple[str, str | None], list[Row]] = {}
    for row in case:
        groups.setdefault((row.measurement.arm, row.measurement.stage), []).append(row)
    return list(groups.values())


def _start_of(source: Source) -> datetime:
    """In UTC, so that the names are the same from wherever it is synced."""
    if source.runs:
        return min(run.manifest.created for run in source.runs).astimezone(UTC)
    return datetime.fromtimestamp(source.path.stat().st_mtime, UTC)


def _system_of(manifest: Manifest, host: str | None) -> dict[str, Any] | None:
    """As the sweep first found that host, since a param cannot follow later changes."""
    states = (manifest.system, *(resumption.system for resumption in manifest.resumptions))
    return next((state for state in states if state["host"] == host), None)


def _run_params(manifest: Manifest) -> dict[str, Any]:
    cache = manifest.config["cache"] if manifest.config["workload"] else None
    return {"seed": manifest.seed, "order": manifest.plan.order, "cache": cache}


def _shared_params(manifest: Manifest, jobs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Without those in which a multirun's jobs differ, as they would be true of only one."""

    def is_shared(key: str, configs: Sequence[dict[str, Any]] = jobs) -> bool:
        return all(config.get(key) == configs[0].get(key) for config in configs)

    plans = [job["plan"] for job in jobs]
    plan = {k: v for k, v in manifest.plan.model_dump().items() if is_shared(k, plans)}
    params = {key: value for key, value in _run_params(manifest).items() if is_shared(key)}
    params |= {"order": plan.get("order"), "plan": plan}
    if all(map(is_shared, ("backends", "vary", "only", "skip", "baseline"))):
        params["baseline"] = manifest.baseline
        params["arms"] = ", ".join(arm.name for arm in manifest.arms)
    return params


def _child_status(own: Measurement, case: list[Row], planned: _Planned | None) -> RunStatus:
    if own.status not in ("ok", "incomplete"):
        return "FAILED"
    is_open = False
    if planned is not None and not planned.run.is_finished:
        reasons = {row.comparison.stop_reason for row in case if row.comparison} - {"failed"}
        is_open = not reasons or "interrupted" in reasons
        if is_open and planned.is_live:
            return "RUNNING"
    return "KILLED" if is_open or own.status == "incomplete" else "FINISHED"
