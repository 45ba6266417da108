import os
from functools import partial

import pytest
from platformdirs import user_cache_dir

from orchestrator.reports.formats import write_reports
from tests.processes import owning_processes

_WRITE_REPORTS = "orchestrator.app.conclude.write_reports"
# Started first, or one process would still be at them when the others have nothing left.
_LONGEST_FILES = {
    "test_calibration",
    "test_check_sweep",
    "test_mlflow_runs",
    "test_mlflow_server",
    "test_multirun",
    "test_resume",
    "test_slurm",
    "test_sync",
}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in _LONGEST_FILES)


@pytest.fixture(autouse=True, scope="session")
def _own_locks(tmp_path_factory):
    """Tests do not queue behind a real sweep."""
    os.environ["ORCHESTRATOR_LOCK_DIR"] = str(tmp_path_factory.mktemp("locks"))


@pytest.fixture(autouse=True, scope="session")
def _nothing_in_the_background(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["ORCHESTRATOR_WAIT"] = "1"
    os.environ["ORCHESTRATOR_MLFLOW_TIMEOUT"] = "300"  # a crowded machine is no failing store


@pytest.fixture(autouse=True, scope="session")
def _cheap_processes():
    """Idle BLAS threads spin for a third of a second in each process. Workers set their own.

    A test that has a cache of its own would otherwise list the fonts and compile the kernels again.
    """
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.setdefault("MPLCONFIGDIR", user_cache_dir("matplotlib"))
    os.environ.setdefault("POCL_CACHE_DIR", user_cache_dir("pocl/kcache"))


@pytest.fixture(autouse=True, scope="session")
def _no_plots():
    """A sweep in this process writes its page without plots, which cost more than the sweep."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_WRITE_REPORTS, partial(write_reports, is_draft=True))
        yield


@pytest.fixture
def plots(monkeypatch):
    """For a test that looks at them."""
    monkeypatch.setattr(_WRITE_REPORTS, write_reports)


@pytest.fixture(autouse=True, scope="module")
def _no_process_outlives_its_module():
    """For those that a fixture shares among a module's tests."""
    with owning_processes():
        yield


@pytest.fixture(autouse=True)
def _no_process_outlives_its_test():
    with owning_processes():
        yield


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in a directory of its own, and never sees the user's MLflow store."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture
def mlflow_here(monkeypatch):
    """MLflow is written by this process, which has loaded it already. A new store is a copy."""
    from tests.mlflow_support import WriterHere

    monkeypatch.setattr("orchestrator.app.sync.Writer", WriterHere)
    monkeypatch.setattr("orchestrator.tracking.writer.Writer", WriterHere)


@pytest.fixture
def model_cache(tmp_path_factory, monkeypatch):
    """Synthetic models go here, once, and not into the user's cache."""
    cache = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    return cache
