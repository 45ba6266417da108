"""A sharded sweep on a real Slurm, which .ci/slurm starts."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.mlflow_support import assert_store_matches, new_store
from tests.support import (
    processes_running,
    processes_with,
    read_journal,
    read_json,
    start_cli,
    wait_until,
    write_sweep,
)

SHARDS = ["shard.count=2", "shard.index=range(2)", "hydra.sweep.dir=all"]
# The fifth job of the second size stalls, once, and says which Slurm job it belongs to.
STALLS = """
[ {size} = 2 ] && echo >>count && [ $(wc -l <count) = 5 ] || exit 0
echo $SLURM_JOB_ID >stalled; sleep 661.5
"""


@pytest.fixture(autouse=True)
def _needs_the_test_cluster():
    """Never whatever real cluster the developer's machine can reach."""
    if "ORCHESTRATOR_TEST_SLURM" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run under .ci/slurm")
    yield
    subprocess.run(["scancel", "--me"], check=True)  # or a queued job would start in the next test


def submit_until_stalled(*overrides):
    commands = {"a": "true", "b": STALLS}
    backends = {k: {"runner": "command", "argv": v, "shell": True} for k, v in commands.items()}
    plan = {"max_blocks": 4, "warmup": 0, "samples": 1, "min_time_s": 0}
    sweep = write_sweep(backends=backends, grid={"size": [1, 2]}, plan=plan)
    submitter = start_cli("-m", *sweep, *SHARDS, *overrides)
    wait_until(lambda: processes_running("sleep 661.5"), timeout_s=300)
    return submitter, Path("conf/stalled").read_text().strip()


@pytest.mark.parametrize(
    ("launcher", "interruption", "is_tracked"),
    [
        ("hydra/launcher=slurm_exclusive", "scontrol requeue", True),
        # What Slurm sends before the time limit. With one this short, submitit takes it for that.
        (
            "hydra/launcher=submitit_slurm hydra.launcher.timeout_min=9",
            "scancel --signal=USR2",
            False,
        ),
    ],
    ids=["pre-empted", "out-of-time"],
)
def test_a_requeued_job_resumes_to_a_complete_merged_report(launcher, interruption, is_tracked):
    uri = new_store()
    submitter, job = submit_until_stalled(*launcher.split(), f"tracking.enabled={is_tracked}")
    subprocess.run([*interruption.split(), job], check=True)
    out, err = submitter.communicate()
    assert submitter.returncode == 0, err
    assert out.count("size=") == 2

    assert [row["blocks"] for row in read_json("all/result.json")["comparisons"]] == [4, 4]
    closed = [
        (job["block"], job["attempt"]) for job in read_journal("all/1") if "closes_block" in job
    ]
    assert [block for block, _ in closed] == [0, 1, 2, 3]
    assert len(read_json("all/1/manifest.json")["resumptions"]) == 1
    assert processes_with("sleep 661.5") == []
    if is_tracked:
        assert_store_matches("all", uri)


def test_a_cancelled_job_is_named_and_the_exit_status_says_so():
    submitter, job = submit_until_stalled("hydra/launcher=submitit_slurm")
    subprocess.run(["scancel", job], check=True)
    out, err = submitter.communicate()
    assert submitter.returncode == 4
    assert "Job 1 (shard.index=1) was stopped short" in out
    assert "through `srun`" in err
