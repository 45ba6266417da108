"""Writing to an MLflow store from tests, and looking into it."""

import atexit
import functools
import os
import random
import shutil
import socket
import tempfile
from collections import defaultdict
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path
from statistics import median

from orchestrator.analysis.blocks import Quantity, samples_of
from orchestrator.analysis.stored import read_stored
from orchestrator.runners.outcome import Outcome
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.store import sqlite_path, sqlite_uri
from orchestrator.vocabulary import case_key, describe
from tests.support import scripted_run

_RESERVED = []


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
    main = {case.key: run.manifest.metric for run in source.runs for case in run.manifest.cases}
    rows = [
        row for row in source.result.measurements if row.metric == main[case_key(row.case)].name
    ]
    assert len(children) == len(rows)

    steps = defaultdict(list)
    for run in source.runs:
        by_block = run.manifest.plan.rounds != 1
        for job in run.jobs() if by_block else run.all_jobs():
            steps[case_key(job.case), job.arm, job.host].append((by_block, job))

    def expected(row, values_of):
        own = steps[case_key(row.case), row.arm, row.host]
        blocks = groupby(own, key=lambda step: (step[0], step[1].block))
        values = []
        for (by_block, _), jobs in blocks:
            samples = [sample for _, job in jobs for sample in values_of(job)]
            values += [median(samples)] if by_block and samples else samples
        return list(enumerate(values))

    compared = {(case_key(c.case), c.arm, c.metric, c.stage): c for c in source.result.comparisons}
    by_row = {tuple(map(run.data.params.get, ("case", "arm", "stage"))): run for run in children}
    for row in source.result.measurements:
        child = by_row[describe(row.case) or "none", row.arm, row.stage]
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert child.info.status != "RUNNING"
        assert child.data.tags["status"] == row.status
        assert child.data.params.get("host") == row.host
        assert child.data.metrics.get(row.metric) == row.value
        suffix = "" if row in rows else f".{row.metric}"
        if comparison := compared.get((case_key(row.case), row.arm, row.metric, row.stage)):
            assert child.data.tags[f"verdict{suffix}"] == comparison.verdict
            assert child.data.metrics.get(f"speedup{suffix}") == comparison.speedup
        quantity = Quantity(row.metric, row.stage)
        samples = functools.partial(samples_of, quantity=quantity, main=main[case_key(row.case)])
        assert history(uri, child, f"samples.{row.metric}") == expected(row, samples)
        warmup = [] if row.stage or suffix else expected(row, lambda job: job.warmup)
        assert history(uri, child, f"warmup.{row.metric}") == warmup


def _mirror(uri, experiment, progress=lambda seconds: None):
    client = client_for(uri)
    from orchestrator.tracking.connection import experiment_id
    from orchestrator.tracking.mirror import Mirror

    return Mirror(client, experiment_id(client, experiment), progress)


def write_here(source, uri, experiment="orchestrator", **options):
    """What the writer's process does, without the seconds that it takes to start."""
    return _mirror(uri, experiment, **options).write(record_of(source))


class WriterHere(AbstractContextManager):
    """In place of `Writer`, for the fixture `mlflow_here`."""

    def __init__(self, uri, experiment, *_, **__):
        self._uri, self._experiment = uri, experiment

    def write(self, record):
        if (database := sqlite_path(self._uri)) and not database.exists():
            new_store(database)
        return _mirror(self._uri, self._experiment).write(record)

    def close(self, *_): ...

    __exit__ = close


@functools.cache
def _empty_database():
    folder = tempfile.mkdtemp(prefix="orchestrator-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    client_for(f"sqlite:///{folder}/empty.db")
    return Path(folder, "empty.db")


def new_store(path="outputs/mlflow.db"):
    """The URI of an empty store. It is a copy, as making the schema takes seconds."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return sqlite_uri(Path(shutil.copy(_empty_database(), path)).resolve())


@functools.cache
def shared_store():
    """One for all tests. Each source has its own id."""
    return new_store(_empty_database().with_name("mlflow.db"))


@functools.cache
def _noise_of(_test):
    """The same, whichever tests have run before."""
    return random.Random(0)


def twice_as_fast(case, arm):
    """A script for `scripted_run`: every arm but `a` takes half the time, with a little noise."""
    seconds, noise = 2e-3 if arm == "a" else 1e-3, _noise_of(os.environ["PYTEST_CURRENT_TEST"])
    return Outcome(samples=[seconds * noise.uniform(1, 1.02) for _ in range(3)], warmup=[0.5])


def small_run(path="run", **sweep):
    """One block. A report is there already, as drawing one takes a second."""
    source = scripted_run(twice_as_fast, path, plan={"min_blocks": 1, "max_blocks": 1}, **sweep)
    source.runs[0].directory.write("report.html", "<p>report</p>")
    return source


def unused_port():
    """It stays bound, so that no other test is given it. A server can still listen on it."""
    _RESERVED.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]
