"""Writing to an MLflow store from tests, and looking into it."""

import atexit
import functools
import os
import random
import shutil
import socket
import tempfile
from collections import defaultdict
from pathlib import Path

from orchestrator.analysis.stored import read_stored
from orchestrator.runners.outcome import Outcome
from orchestrator.vocabulary import case_key, describe
from tests.support import scripted_run

_NOISE = random.Random(0)


def client_for(uri):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    from mlflow import MlflowClient

    return MlflowClient(uri)


def stored_runs(uri, sweep_id, view="ACTIVE_ONLY"):
    """The parents and the children that one source has, in any experiment."""
    client = client_for(uri)
    from mlflow.entities import ViewType

    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    query = f"tags.sweep_id = '{sweep_id}'"
    runs = client.search_runs(experiments, query, getattr(ViewType, view), 50_000)
    parents = [run for run in runs if run.data.tags["kind"] == "sweep"]
    return parents, [run for run in runs if run.data.tags["kind"] == "measurement"]


def history(uri, run, key):
    """Every stored point of a metric as (step, value), so that a repeated one shows."""
    points = client_for(uri).get_metric_history(run.info.run_id, key)
    return sorted((point.step, point.value) for point in points)


def assert_store_matches(run_dir, uri):
    """MLflow equals the journals of a run directory or a multirun. A Source serves too."""
    source = read_stored(Path(run_dir)) if isinstance(run_dir, str | Path) else run_dir
    [parent], children = stored_runs(uri, source.id)
    assert parent.info.status in (("FINISHED", "FAILED") if source.is_finished else ("KILLED",))
    assert len(children) == len(source.result.measurements)

    jobs = defaultdict(list)
    for job in (job for run in source.runs for job in run.jobs()):
        jobs[case_key(job.case), job.arm, job.host].append(job)
    compared = {(case_key(c.case), c.arm, c.stage): c for c in source.result.comparisons}
    by_row = {tuple(map(run.data.params.get, ("case", "arm", "stage"))): run for run in children}
    for row in source.result.measurements:
        child = by_row[describe(row.case) or "none", row.arm, row.stage]
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert child.info.status != "RUNNING"
        assert child.data.tags["status"] == row.status
        assert child.data.params.get("host") == row.host
        assert child.data.metrics.get(row.metric) == row.value
        if comparison := compared.get((case_key(row.case), row.arm, row.stage)):
            assert child.data.tags["verdict"] == comparison.verdict
            assert child.data.metrics.get("speedup") == comparison.speedup
        own = jobs[case_key(row.case), row.arm, row.host]
        lists = [job.stages.get(row.stage, []) if row.stage else job.samples for job in own]
        samples = [sample for values in lists for sample in values]
        warmup = [sample for job in own for sample in job.warmup if not row.stage]
        assert history(uri, child, f"samples.{row.metric}") == list(enumerate(samples))
        assert history(uri, child, f"warmup.{row.metric}") == list(enumerate(warmup))


def write_here(source, uri, experiment="orchestrator", progress=lambda seconds: None):
    """What the writer's process does, without the seconds that it takes to start."""
    client = client_for(uri)
    from orchestrator.tracking.connection import experiment_id
    from orchestrator.tracking.mirror import Mirror
    from orchestrator.tracking.runs import record_of

    return Mirror(client, experiment_id(client, experiment), progress).write(record_of(source))


@functools.cache
def shared_store():
    """One SQLite store for all tests, as its schema takes seconds. Each source has its own id."""
    folder = tempfile.mkdtemp(prefix="orchestrator-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    uri = f"sqlite:///{folder}/mlflow.db"
    client_for(uri)
    return uri


def twice_as_fast(case, arm):
    """A script for `scripted_run`: every arm but `a` takes half the time, with a little noise."""
    seconds = 2e-3 if arm == "a" else 1e-3
    return Outcome(samples=[seconds * _NOISE.uniform(1, 1.02) for _ in range(3)], warmup=[0.5])


def small_run(path="run", **sweep):
    """One block. A report is there already, as drawing one takes a second."""
    source = scripted_run(twice_as_fast, path, plan={"min_blocks": 1, "max_blocks": 1}, **sweep)
    source.runs[0].directory.write("report.html", "<p>report</p>")
    return source


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
