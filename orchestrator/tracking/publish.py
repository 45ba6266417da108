"""Writing a run directory into MLflow: a parent run for the sweep, a child per case and arm."""

from typing import TYPE_CHECKING

from orchestrator.analysis.result import Result
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.tracking.runs import Run, child_runs, parent_run
from orchestrator.tracking.store import experiment_id, open_client

if TYPE_CHECKING:
    from mlflow import MlflowClient


def publish(directory: RunDirectory, result: Result, uri: str, experiment: str) -> None:
    manifest = directory.read_manifest()
    client = open_client(uri)
    target = experiment_id(client, experiment)
    start_ms = int(manifest.created.timestamp() * 1000)
    end_ms = int(directory.journal_file.stat().st_mtime * 1000)

    def write(run: Run, tags: dict[str, str]) -> str:
        tags = run.tags | tags | {"sweep_id": manifest.id}
        run_id: str = client.create_run(target, start_ms, tags, run.name).info.run_id
        _log_values(client, run_id, run, end_ms)
        client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED", end_ms)
        return run_id

    parent_id = write(parent_run(manifest, result), {"run_directory": str(directory.path)})
    client.log_artifacts(parent_id, str(directory.path))
    for child in child_runs(manifest, result, directory.read_jobs()):
        write(child, {"mlflow.parentRunId": parent_id})


def _log_values(client: "MlflowClient", run_id: str, run: Run, time_ms: int) -> None:
    from mlflow.entities import Metric, Param

    metrics = [Metric(key, value, time_ms, 0) for key, value in run.metrics.items()]
    metrics += [
        Metric(key, point.value, int(point.time * 1000), point.step)
        for key, points in run.series.items()
        for point in points
    ]
    params = [Param(key, value) for key, value in run.params.items()]
    client.log_batch(run_id, metrics, params)
