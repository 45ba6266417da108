"""Kernel arms in their workers: apart, renewed, stopped while idle, and within memory."""

import json
import math
import resource
from contextlib import closing
from itertools import groupby
from pathlib import Path

import psutil
import pytest

from orchestrator.runners.kernel import draws, loading, process
from orchestrator.runners.kernel.crew import Crew
from orchestrator.runners.kernel.renewal import is_due
from orchestrator.runners.kernel.runner import KernelRunner
from orchestrator.runners.kernel.worker.opencl_device import unit_of
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from tests.processes import own_processes
from tests.runners.kernel.support import notes_on, rows_of, run_project, write_project
from tests.support import default_config, read_journal, start_cli, wait_until

WORKLOAD = """
    import numpy as np
    from orchestrator import Problem

    def problem(rng):
        x = rng.random(64, np.float32)
        return Problem({"x": x}, 2 * x)
"""
# Each call writes down who made it, on what, and the state of the other arm's process.
ARM = """
    import json, os
    from pathlib import Path
    import psutil
    from library import VERSION

    def run(x):
        Path(f"{VERSION}.pid").write_text(str(os.getpid()))
        other = Path("old.pid" if VERSION == "new" else "new.pid")
        try:
            state = psutil.Process(int(other.read_text())).status()
        except (OSError, ValueError, psutil.Error):
            state = None
        with open(f"{VERSION}.log", "a") as log:
            print(json.dumps([os.getpid(), float(x[0]), state]), file=log)
        return 2 * x
"""
VERSIONS = ("old", "new")
TWO_VERSIONS = {
    "doubling.py": WORKLOAD,
    **{f"{each}/main.py": ARM for each in VERSIONS},
    **{f"{each}/library/__init__.py": f"VERSION = '{each}'" for each in VERSIONS},
}
BOTH = {each: {"function": f"{each}/main.py:run"} for each in VERSIONS}
LAST_VISITS = slice(-1 - 3 * 3, -1)  # three calls each, and then one on other inputs


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """By version, the calls of its last three visits in each of its processes."""
    folder = tmp_path_factory.mktemp("versions")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder / "new"))
        patch.setattr(draws, "_CHEAP_S", math.inf)  # however busy the machine is
        patch.setattr(process, "_LONGEST_WAIT_FOR_STOP_S", 60)
        run_project(folder, TWO_VERSIONS, BOTH, workload="doubling.py")
    found = {}
    for version in VERSIONS:
        lines = map(json.loads, (folder / f"{version}.log").read_text().splitlines())
        processes = groupby(lines, key=lambda call: call[0])
        found[version] = [list(own)[LAST_VISITS] for _, own in processes]
    return found


def test_two_versions_of_a_package_each_get_a_new_process_for_every_block(calls):
    pids = {block[0][0] for version in VERSIONS for block in calls[version]}
    assert len(pids) == 2 * 2


def test_the_arms_of_a_block_share_inputs_and_the_next_block_has_others(calls):
    old, new = ([{x for _, x, _ in block} for block in calls[each]] for each in VERSIONS)
    assert [len(inputs) for inputs in old] == [1, 1]
    assert old == new
    assert old[0] != old[1]


def test_the_other_arm_is_stopped_during_a_visit(calls):
    for version in VERSIONS:
        assert {state for _, _, state in calls[version][0]} == {psutil.STATUS_STOPPED}


@pytest.mark.parametrize(
    ("start_s", "age_s", "due"), [(None, 0, True), (0.4, 0.5, True), (5, 7, False), (5, 21, True)]
)
def test_a_process_that_is_slow_to_start_serves_several_blocks(start_s, age_s, due):
    assert is_due(start_s, age_s) == due


def test_an_arm_that_has_left_the_blocks_keeps_no_process(tmp_path):
    backends = {name: {"runner": "python", "function": "gc:get_count"} for name in "ab"}
    sweep = build_sweep(default_config(backends=backends), Origin(launch_dir=tmp_path))
    with closing(KernelRunner(sweep, tmp_path)) as runner:
        for arm in sweep.arms:
            runner.identify(arm)
        for arm in sweep.arms:  # one after another, as a search tries them
            assert runner.set_up(sweep.cases[0], [arm])[arm.name].status == "ok"
            assert len(own_processes()) == 2  # the worker and its guard
            runner.tear_down([arm])


def test_the_limit_on_open_files_grows_with_the_workers(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    crew = Crew(1, tmp_path / "log")
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 2, before[1]))
        assert crew.worker("a") != crew.worker("b")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
        crew.dismiss(crew.workers)


def test_kill_9_leaves_no_stopped_worker(tmp_path):
    endless = {"rounds": 10_000, "budget_s": 7000}
    sweep = start_cli(*write_project(tmp_path, TWO_VERSIONS, BOTH, endless, workload="doubling.py"))
    wait_until(lambda: Path("run/jobs.jsonl").exists() and Path("run/jobs.jsonl").stat().st_size)
    wait_until(lambda: any(each.status() == psutil.STATUS_STOPPED for each in own_processes()))
    sweep.kill()
    sweep.communicate()
    wait_until(lambda: not own_processes())


def test_arms_that_do_not_fit_together_run_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "available_bytes", lambda: 0)
    plan = {"max_blocks": 1, "rounds": 1}
    result = run_project(tmp_path, TWO_VERSIONS, BOTH, plan, workload="doubling.py")
    assert [row["status"] for row in rows_of(result).values()] == ["ok", "ok"]
    assert "do not fit in memory together" in notes_on(result, "one_at_a_time")
    assert json.loads(Path("new.log").read_text().splitlines()[-1])[2] is None


def test_memory_and_cpu_time_get_verdicts(tmp_path):
    files = {
        "arms.py": """
            import time
            import numpy as np
            def sleeps(): time.sleep(0.02)
            def fills(): np.ones(2**25, np.uint8)
        """
    }
    backends = {name: {"function": f"arms.py:{name}"} for name in ("sleeps", "fills")}
    metrics = ["seconds", "cpu_seconds", "peak_memory_bytes"]
    result = run_project(tmp_path, files, backends, {"metrics": metrics, "rounds": 1})
    assert [row["metric"] for row in result["comparisons"]] == metrics
    memory = rows_of(result, "peak_memory_bytes")
    assert memory["fills"]["value"] == pytest.approx(2**25, rel=0.1)
    assert memory["sleeps"]["value"] < 2**21
    asleep = [rows_of(result, metric)["sleeps"]["value"] for metric in ("cpu_seconds", "seconds")]
    assert asleep[0] < asleep[1]


def test_a_kernels_rounds_are_mirrored_and_its_device_time_gets_a_verdict(tmp_path):
    source = """kernel void k(global const float *x, global float *y) {
        y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"""
    backends = {name: {"source": "k.cl"} for name in "abc"}
    files, plan = {"doubling.py": WORKLOAD, "k.cl": source}, {"metrics": ["device_seconds"]}
    result = run_project(tmp_path, files, backends, plan, workload="doubling.py")
    assert [row["metric"] for row in result["comparisons"]] == 2 * ["device_seconds"]
    rounds = groupby(read_journal("run"), key=lambda job: (job["block"], job.get("round", 0)))
    orders = ["".join(job["arm"] for job in jobs) for _, jobs in rounds]
    assert [(sorted(order), order[::-1]) for order in orders] == [
        (list("aabbcc"), order) for order in orders
    ]
    assert len(orders) == 2 * 2


@pytest.mark.parametrize(("ticks", "unit_s"), [(5 * 10**7, 1e-9), (1_200_000, 1 / 24e6), (0, 1e-9)])
def test_a_device_clock_that_does_not_count_nanoseconds_is_converted(ticks, unit_s):
    assert unit_of(0.05, ticks) == pytest.approx(unit_s)
