"""Making the store equal to a record. Imports MLflow.

Nothing is remembered outside the store, and each call to it leaves a state that the next write
can go on from. So a write may be repeated, or killed at any point.
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as Stored
from mlflow.exceptions import MlflowException

from orchestrator.system.sources import user_name
from orchestrator.tracking.colours import Colours
from orchestrator.tracking.file_identity import sweep_id_of
from orchestrator.tracking.record import Changes, Record, Run
from orchestrator.tracking.stored_runs import (
    CALL_S,
    CONTENT,
    REPLACED,
    SWEEP_ID,
    Experiment,
    is_deleted,
)
from orchestrator.tracking.views import with_columns

_KEY = "sync.key"
_DIGEST = "sync.digest"
_ARTIFACTS = "sync.artifacts"
_JOB_COUNT = "sync.jobs"
_COLOURS = "mlflow.orchestrator.colours"  # with this prefix, the UI does not list it
_DESCRIPTION = "mlflow.note.content"

# These come and go as a sweep goes on, which is not worth a new run. NaN stands for none.
_FORGETTABLE = ("overall_", "rank")

_POINTS_PER_CALL = 800  # MLflow takes 1,000 entities, and up to 200 are params and tags

# The slowest pace that counts as healthy.
_POINT_S = 0.001
_BYTE_S = 1e-6


class Mirror:
    def __init__(
        self, client: MlflowClient, experiment_id: str, progress: Callable[[float], None]
    ) -> None:
        """`progress` hears of each call, with the seconds that a healthy store may need for it."""
        self._client = client
        self._experiment = Experiment(client, experiment_id, progress)
        self._progress = progress
        self._colours: dict[str, str] = {}

    def write(self, record: Record) -> Changes:
        sweep_id = sweep_id_of(record, record.file, self._experiment) if record.file else record.id
        stored = self._stored_runs(sweep_id)
        old_parent = stored.pop(record.parent.key, None)
        if old_parent and is_deleted(old_parent):
            return Changes(left_deleted=1 + len(record.children))
        if old_parent and int(old_parent.data.tags.get(_JOB_COUNT, 0)) > record.job_count:
            return Changes(store_is_ahead=True)

        changes = Changes()
        self._colours = self._dress_experiment(record)
        links = {SWEEP_ID: sweep_id, _JOB_COUNT: str(record.job_count)}
        links[CONTENT] = record.id if record.id != sweep_id else ""
        parent = self._write_run(record.parent, old_parent, links, changes)
        links = {SWEEP_ID: sweep_id, "mlflow.parentRunId": parent.info.run_id}
        for child in record.children:
            old = stored.pop(child.key, None)
            if old and is_deleted(old):
                changes.left_deleted += 1
            else:
                self._set_status(child, self._write_run(child, old, links, changes))
        if record.parent.status != "RUNNING":
            for old in stored.values():  # such as the stages of an arm that has since failed
                if not is_deleted(old):
                    self._retire(old)
        self._upload(record, parent)
        self._set_status(record.parent, parent)  # last, so that FINISHED means all is there
        return changes

    def _stored_runs(self, sweep_id: str) -> dict[str, Stored]:
        """By key. Two hosts at once, or a request that lands late, can leave twins: one stays."""
        runs: dict[str, Stored] = {}
        found = self._experiment.search(f"tags.{SWEEP_ID} = '{sweep_id}'")
        for run in sorted(found, key=lambda run: (is_deleted(run), run.info.run_id)):
            key = run.data.tags.get(_KEY)
            if key and key not in runs and REPLACED not in run.data.tags:
                runs[key] = run
            elif key and not is_deleted(run):
                self._retire(run)
        return runs

    def _dress_experiment(self, record: Record) -> dict[str, str]:
        """Gives its views the record's columns, and returns the colours of the record's arms."""
        stored = self._client.get_experiment(self._experiment.id).tags
        self._progress(CALL_S)
        colours = Colours(stored.get(_COLOURS, ""))
        by_arm = colours.of(child.params.get("arm", "") for child in record.children)
        for key, value in (with_columns(stored, record.columns) | {_COLOURS: str(colours)}).items():
            if stored.get(key, "") != value:
                try:
                    self._client.set_experiment_tag(self._experiment.id, key, value)
                except MlflowException:  # another process added it between look-up and insert
                    self._client.set_experiment_tag(self._experiment.id, key, value)
                self._progress(CALL_S)
        return by_arm

    def _write_run(
        self, run: Run, old: Stored | None, links: dict[str, str], changes: Changes
    ) -> Stored:
        tags = run.tags | links
        sizes = {key: len(series.values) for key, series in run.series.items()}
        digest = _digest(run.params, run.metrics, tags, sizes)
        if old and old.data.tags.get(_DIGEST) == digest:
            changes.unchanged += 1
            return old
        if old is None:
            changes.added += 1
        else:
            changes.updated += 1
            if not _can_become(old, run):
                self._retire(old)
                old = None
            elif _tells_the_same(old, run, tags):
                tags.pop(_DESCRIPTION, None)  # which the user may have edited
        if old is None:
            first_tags = {key: value for key, value in tags.items() if value}
            first_tags |= {_KEY: run.key, "mlflow.user": user_name()}
            if colour := self._colours.get(run.params.get("arm", "")):
                first_tags["mlflow.runColor"] = colour  # only now, since a user may pick another
            old = self._client.create_run(self._experiment.id, run.start_ms, first_tags, run.name)
            self._progress(CALL_S)
        self._log(run, old, tags | {_DIGEST: digest})
        return old

    def _log(self, run: Run, old: Stored, tags: dict[str, str | None]) -> None:
        run_id = old.info.run_id
        for key in old.data.tags.keys() & {key for key, value in tags.items() if not value}:
            self._client.delete_tag(run_id, key)
            self._progress(CALL_S)
        points: list[Metric] = []
        for point in _missing_points(run, old):
            if len(points) == _POINTS_PER_CALL:
                self._log_batch(run_id, points)
                points = []
            points.append(point)
        params = [Param(k, value) for k, value in run.params.items() if k not in old.data.params]
        while len(params) > 100:  # MLflow would send the tags with the first hundred
            self._log_batch(run_id, [], params=params[:100])
            del params[:100]
        # The digest is among the tags, which a store writes after the rest of their batch.
        changed = [RunTag(k, v) for k, v in tags.items() if v and old.data.tags.get(k) != v]
        self._log_batch(run_id, points, params=params, tags=changed)

    def _log_batch(self, run_id: str, points: list[Metric], **more: Any) -> None:
        self._client.log_batch(run_id, points, **more, synchronous=True)
        self._progress(CALL_S + _POINT_S * len(points))

    def _set_status(self, run: Run, old: Stored) -> None:
        if run.status == "RUNNING":
            if old.info.status != "RUNNING":
                self._client.update_run(old.info.run_id, "RUNNING")
                self._progress(CALL_S)
        elif old.info.status != run.status or (old.info.end_time or 0) < run.end_ms:
            self._client.set_terminated(old.info.run_id, run.status, run.end_ms)
            self._progress(CALL_S)

    def _retire(self, run: Stored) -> None:
        """The tag tells this deletion from a user's, which is respected."""
        self._client.set_tag(run.info.run_id, REPLACED, "true", synchronous=True)
        self._client.set_terminated(run.info.run_id, "KILLED", run.info.end_time)
        self._client.delete_run(run.info.run_id)
        self._progress(3 * CALL_S)

    def _upload(self, record: Record, parent: Stored) -> None:
        run_id = parent.info.run_id
        digest = _digest({name: _fingerprint(item) for name, item in record.artifacts.items()})
        if parent.data.tags.get(_ARTIFACTS) == digest:
            return
        for name, item in record.artifacts.items():
            if isinstance(item, str):
                self._client.log_text(run_id, item, name)
                self._progress(CALL_S + _BYTE_S * len(item))
            else:
                self._progress(_BYTE_S * item.stat().st_size)  # ahead, as it is one long call
                folder = "/".join(PurePosixPath(name).parts[:-1])
                self._client.log_artifact(run_id, str(item), folder or None)
                self._progress(CALL_S)
        self._client.set_tag(run_id, _ARTIFACTS, digest, synchronous=True)


def _latest_points(run: Stored) -> dict[str, Any]:
    """With their steps and times, which `run.data.metrics` leaves out."""
    return {point.key: point for point in run.data.to_proto().metrics}


def _tells_the_same(old: Stored, run: Run, tags: dict[str, str | None]) -> bool:
    """Whether nothing has happened that a description is about."""
    facts = (_JOB_COUNT, CONTENT, "status", "cause")
    is_same = all(old.data.tags.get(key) == (tags.get(key) or None) for key in facts)
    return is_same and old.info.status == run.status


def _can_become(old: Stored, run: Run) -> bool:
    """MLflow neither changes a param nor forgets a metric, so either takes a new run."""
    if any(run.params.get(key, value) != value for key, value in old.data.params.items()):
        return False
    for key, point in _latest_points(old).items():
        if key in run.series:
            if list(run.series[key].values[point.step : point.step + 1]) != [point.value]:
                return False
        elif key not in run.metrics and not key.startswith(_FORGETTABLE):
            return False
    return True


def _missing_points(run: Run, old: Stored) -> Iterator[Metric]:
    latest = _latest_points(old)
    gone = (key for key in latest if key.startswith(_FORGETTABLE) and key not in run.metrics)
    values = run.metrics | {key: math.nan for key in gone if not math.isnan(latest[key].value)}
    # At step 0, the UI draws a bar. Of several values at one step it shows the newest.
    for key, value in values.items():
        step = run.steps.get(key, 0)
        if key not in latest:
            yield Metric(key, value, run.end_ms, step)
        elif latest[key].value != value:
            yield Metric(key, value, max(run.end_ms, latest[key].timestamp + 1), step)
    for key, series in run.series.items():
        for step in range(latest[key].step + 1 if key in latest else 0, len(series.values)):
            yield Metric(key, series.values[step], series.times_ms[step], step)


def _fingerprint(item: Path | str) -> object:
    return item if isinstance(item, str) else (item.stat().st_size, item.stat().st_mtime_ns)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
