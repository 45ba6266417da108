"""`-m`, with Hydra's basic and joblib launchers."""

import json
import os
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.tracking.runs import record_of
from tests.mlflow_support import assert_store_matches, client_for, new_store
from tests.support import (
    call_cli,
    processes_running,
    processes_with,
    read_journal,
    read_json,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)

PLAN = {"max_blocks": 2, "warmup": 0, "samples": 1, "min_time_s": 0}
SHARDS = ["shard.count=3", "shard.index=range(3)"]
SIZES = [10, 2, 33, 4, 5]


def multirun(a="true {size}", b="true {size}", sizes=SIZES, **config):
    backends = {"a": a, "b": b}
    backends = {k: {"runner": "command", "argv": v, "shell": True} for k, v in backends.items()}
    sweep = write_sweep(backends=backends, grid={"size": sizes}, plan=PLAN, **config)
    return ["-m", *sweep, "hydra.sweep.dir=all"]


def merged_notes():
    return " ".join(note["text"] for note in read_json("all/result.json")["notes"])


def test_shards_split_the_cases_and_share_a_seed_and_a_false_alarm_rate(capsys):
    status, out, err = call_cli(capsys, *multirun(), *SHARDS)
    assert status == 0, err
    manifests = [read_json(f"all/{job}/manifest.json") for job in range(3)]
    assert len({manifest["seed"] for manifest in manifests}) == 1
    assert sorted(len(manifest["cases"]) for manifest in manifests) == [1, 2, 2]
    result = read_json("all/result.json")
    assert [(row["case"], row["alpha"]) for row in result["comparisons"]] == [
        ({"size": size}, 0.01) for size in SIZES
    ]
    assert all(row["host"] for row in result["measurements"])
    assert out.count("size=") == 5
    assert Path("all/report.html").is_file()


def test_swept_values_tell_apart_jobs_with_the_same_cases(capsys):
    assert call_cli(capsys, *multirun(sizes=[1]), "plan.samples=1,2")[0] == 0
    rows = read_json("all/result.json")["measurements"]
    assert {(row["case"]["plan.samples"], row["sample_count"]) for row in rows} == {(1, 4), (2, 8)}
    [_, second] = read_stored(Path("all")).runs
    assert next(second.jobs()).case == {"size": 1, "plan.samples": 2}


@pytest.mark.parametrize(
    ("is_multirun", "after", "expected"),
    [
        (True, "2,1", []),
        (True, "1,3", [("plan.samples", [1, 2], [1, 3])]),
        (False, "1", [("plan.samples", [1, 2], 1)]),
    ],
)
def test_compare_sees_the_config_of_every_job(capsys, is_multirun, after, expected):
    for name, samples in (("before", "1,2"), ("after", after)):
        words = [*multirun(sizes=[1]), f"plan.samples={samples}", f"hydra.sweep.dir={name}"]
        assert call_cli(capsys, *words)[0] == 0
        if not is_multirun:  # but a plain folder of runs
            for file in filter(Path.is_file, Path(name).iterdir()):
                file.unlink()
    changes = json.loads(call_cli(capsys, "compare", "before", "after", "--format=json")[1])
    found = [row for row in changes["changes"] if row["area"] == "config"]
    assert [(row["key"], row["before"], row["after"]) for row in found] == expected


def test_sweeps_of_different_names_stand_under_all_of_them(capsys):
    assert call_cli(capsys, *multirun(sizes=[1]), "name=commits,users")[0] == 0
    assert read_json("all/result.json")["name"] == "commits+users"


def two_sweeps(first, second):
    """In each, the second arm reports 5% more time than the first."""
    for name, config in (("first", first), ("second", second)):
        backends = {
            f"{name}{ms}": {"runner": "command", "timing": "reported"}
            | {"argv": ["echo", f'{{"seconds": 0.{ms}00000}}']}
            for ms in (100, 105)
        }
        plan = PLAN | {"max_blocks": 6} | config.get("plan", {})
        words = write_sweep(name, backends=backends, **config | {"plan": plan})
    return ["-m", *words[:2], "+sweep=first,second", "hydra.sweep.dir=all"]


@pytest.mark.parametrize("margins", [(0.01, 0.2), (0.2, 0.01)])
def test_each_sweep_is_judged_by_its_own_margin_and_gate(capsys, margins):
    first, second = ({"plan": {"margin": margin}} for margin in margins)
    status, out, err = call_cli(capsys, *two_sweeps(first, second | {"gate": "strict"}))
    verdicts = ["slower" if margin < 0.05 else "same" for margin in margins]
    result = read_json("all/result.json")
    assert [row["verdict"] for row in result["comparisons"]] == verdicts
    assert [row["verdict"] for row in result["overall"]] == verdicts
    answer = " ".join(out.partition("Answer")[2].split())
    assert (answer.count("takes 1.050× as long"), answer.count("within 20%")) == (2, 1)
    assert status == (3 if verdicts[1] == "slower" else 0)
    assert "Gate failed: first" not in err
    assert call_cli(capsys, "resume", "all")[0] == status

    params = record_of(read_stored(Path("all"))).parent.params
    assert params["plan.max_blocks"] == "6"
    assert {"plan.margin", "arms", "baseline"}.isdisjoint(params)
    assert "The config of job 1" in Path("all/report.html").read_text()


def test_a_later_sweeps_dry_run_holds_for_all_and_its_tracking_is_warned_about(capsys):
    status, _, err = call_cli(capsys, *two_sweeps({}, {"dry_run": True, "tracking": {}}))
    assert (status, Path("all").exists(), "differ in `tracking`" in err) == (0, False, True)


def test_splitting_the_arms_is_warned_about(capsys):
    split = "backends=opencl_simple,opencl_tuned"
    status, _, err = call_cli(capsys, "-m", "+sweep=gemv", split, "dry_run=true")
    assert status == 0
    assert "'backends=[opencl_simple,opencl_tuned]'" in err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["seed=1,1"], "two jobs are the same"),
        (["plan.samples=1,0"], "plan.samples"),
        (["shard.count=2", "shard.index=range(3)"], "must be under shard.count"),
        (["shard.count=6", "shard.index=range(6)"], "more than the 5"),
        (["seed=range(1000000000)"], "the limit is 1,000"),
    ],
)
def test_one_bad_job_stops_the_multirun_before_any_starts(capsys, overrides, expected):
    status, _, err = call_cli(capsys, *multirun(), *overrides)
    assert (status, Path("all").exists()) == (2, False)
    assert expected in err


def test_a_missing_job_is_named_and_resume_runs_it(capsys):
    call_cli(capsys, *multirun(), *SHARDS)
    whole = read_journal("all/0")
    shutil.rmtree("all/1")
    _, out, _ = call_cli(capsys, "report", "all")
    assert "Job 1 (shard.index=1) is missing" in out
    assert call_cli(capsys, "resume", "all/2")[0] == 4
    assert not Path("all/1").exists()
    assert call_cli(capsys, "resume", "all")[0] == 0
    assert len(read_json("all/result.json")["comparisons"]) == 5
    assert read_journal("all/0") == whole


def test_a_job_that_cannot_be_resumed_does_not_hold_up_the_others(capsys):
    programs = [write_script(f"conf/{name}", "true") for name in "ab"]
    backends = {"p": {"runner": "command", "argv": [programs[0]]}}
    words = ["-m", *write_sweep(backends=backends, plan=PLAN), "hydra.sweep.dir=all"]
    call_cli(capsys, *words, f"backends.p.argv=[{programs[0]}],[{programs[1]}]")
    for journal in Path("all").glob("*/jobs.jsonl"):  # as if killed in its last job
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    write_script(programs[0], "true # changed")
    status, _, err = call_cli(capsys, "resume", "all")
    assert (status, "error in job 0" in err) == (4, True)
    assert read_stored(Path("all/1")).is_finished
    assert call_cli(capsys, "resume", "all")[0] == 2


def test_a_shard_that_nobody_was_asked_for_is_missing(capsys):
    assert call_cli(capsys, *multirun(), "shard.count=3", "shard.index=0,2")[0] == 4
    assert "shard 1 of 3" in merged_notes()


def test_a_job_that_measures_nothing_is_named_and_the_others_still_run(capsys):
    command = "[ {size} != 1 ]"
    status, _, _ = call_cli(capsys, *multirun(command, command), "grid.size=1,2")
    assert status == 1
    assert "Job 0 (grid.size=1) failed" in merged_notes()
    assert read_stored(Path("all/1")).result.measurements[0].status == "ok"


def test_a_job_that_cannot_start_leaves_its_reason(capsys):
    small = ["shapes=ragged", "only=[63x33,opencl_simple]", "cache=warm", "plan.max_blocks=1"]
    own = ["hydra.sweep.dir=all", "tracking.enabled=false"]
    status, _, _ = call_cli(capsys, "-m", "+sweep=gemv", *small, "device=absent,cpu", *own)
    assert status == 4
    assert "Job 0 (device=absent) failed: device: no OpenCL device matches" in merged_notes()
    assert {row["case"]["device"] for row in read_json("all/result.json")["measurements"]} == {
        "cpu"
    }


def test_joblib_jobs_take_turns_and_land_in_one_experiment():
    record = "until [ -e go ]; do sleep 0.1; done; env | grep _THREADS >>limits; sleep 0.0{size}"
    sweep = multirun(record, sizes=[1, 2, 3], tracking={"enabled": True})
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=3"]
    uri = new_store()
    environment = {k: v for k, v in os.environ.items() if "_THREADS" not in k}
    environment["MKL_NUM_THREADS"] = "5"
    process = start_cli(*sweep, *SHARDS, *launcher, env=environment)
    assert any("Waiting for the cpu" in line for line in process.stderr)
    Path("conf/go").touch()
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert set(Path("conf/limits").read_text().split()) == {"MKL_NUM_THREADS=5"}

    jobs = [job for number in range(3) for job in read_journal(f"all/{number}")]
    spans = sorted((job["started"], job["started"] + sum(job["samples"])) for job in jobs)
    assert len(spans) == 3 * 8
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert {e.name for e in client_for(uri).search_experiments()} == {"Default", "orchestrator"}
    assert_store_matches("all", uri)


def test_a_multirun_outlives_its_submitter_on_disk_but_not_as_processes(capsys):
    sweep = multirun(b="[ -e go ] || sleep 651.5 # {size}", sizes=[1, 2])
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    process = start_cli(*sweep, "shard.count=2", "shard.index=0,1", *launcher)
    wait_until(lambda: processes_running("sleep 651.5") and Path("all/1").exists())
    process.kill()
    process.communicate()
    wait_until(lambda: not processes_with("sleep 651.5"))
    assert call_cli(capsys, "report", "all")[0] == 0
    Path("conf/go").touch()
    assert call_cli(capsys, "resume", "all")[0] == 0
    assert [row["blocks"] for row in read_json("all/result.json")["comparisons"]] == [2, 2]


@pytest.mark.parametrize("preset", ["slurm_exclusive", "slurm_gpu"])
def test_the_presets_time_limit_follows_the_budget(capsys, preset):
    show = ["--cfg", "all", "--package", "hydra.launcher", "--resolve"]
    _, out, err = call_cli(
        capsys, "+sweep=gemv", f"hydra/launcher={preset}", "plan.budget_s=6000", *show
    )
    assert "timeout_min: 126" in out, err
