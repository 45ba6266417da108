"""Buffers, energy, and the processes that a job takes."""

import json
import sys
import time
from pathlib import Path

import pytest

from orchestrator.runners.llama.buffers import buffer_sizes
from orchestrator.runners.llama.usage import load_seconds, with_readings
from orchestrator.runners.outcome import Outcome
from orchestrator.system import nvidia, usage
from tests.llama_support import TESTS, backend, build, faulty, run_llama, with_fixed_times
from tests.support import by_arm, read_journal, read_json

pytestmark = pytest.mark.usefixtures("model_cache")
WATTS = 50
# A real build that speaks as ik_llama.cpp does: no -d, no --progress, and an unclosed array.
FORK = """
import json, re, subprocess, sys
words = ["jsonl" if word == "json" else word for word in sys.argv[1:]]
words = ["-pg" if word == "-gp" else word for word in words]
out = subprocess.run([REAL, *words], stdout=-1, text=True).stdout
if "--help" in words:
    out = re.sub(r".*--progress.*|[|]jsonl", "", out).replace("-d, --n-depth <n>", "-gp <pp,tg>")
    sys.exit(print(out))
for place, row in enumerate(map(json.loads, out.splitlines())):
    prompt, generated = row["n_prompt"], row["n_gen"]
    name = "@".join([f"tg{generated}"] * bool(generated) + [f"pp{prompt}"] * bool(prompt))
    row |= {"test": name, "cuda": False, "blas": True, "rpc": "0"}
    del row["backends"], row["n_depth"]
    print("," if place else "[", json.dumps(row, indent=2))
"""


def load(weights, *lines):
    sizes = [f"load_tensors:  CUDA0 model buffer size = {weights} MiB", *lines]
    return "llama_model_loader: loaded meta data with 30 key-value pairs\n" + "\n".join(sizes)


def test_buffers_add_up_over_caches_and_drafts_but_not_over_dry_runs_or_reservations():
    scratch = "sched_reserve:  CUDA0 compute buffer size =   {}.00 MiB".format
    log = load("0.00", "llama_kv_cache: CUDA0 KV buffer size = 0.00 MiB", scratch(90))
    log += load(
        "100.00",
        "llm_load_tensors:        CPU buffer size =    10.00 MiB",
        "llama_context:  CUDA_Host  output buffer size =     1.00 MiB",
        *["llama_kv_cache:      CUDA0 KV buffer size =    16.00 MiB"] * 2,
        "llama_memory_recurrent:  CUDA0 RS buffer size =    2.00 MiB",
        scratch(90),
        scratch(40),
        "~llama_context:   CUDA0 compute buffer size is 40.0000 MiB, matches expectation",
    )
    log += load("5.00")
    assert {name: size / 2**20 for name, size in buffer_sizes(log).items()} == {
        "buffer_bytes": 190,
        "model_buffer_bytes": 115,
        "kv_buffer_bytes": 34,
        "compute_buffer_bytes": 41,
        "gpu_buffer_bytes": 179,
    }
    assert buffer_sizes(scratch(1)) == {}


def test_tests_share_a_process_once_each_has_shown_its_memory(capsys):
    shapes = {"small": {"n_prompt": 8}, "large": {"n_prompt": 160}}
    plan = {"tests_per_process": "auto", "max_blocks": 2}
    run_llama(capsys, {"a": backend()}, shapes=shapes, plan=plan)
    logs = sorted(Path("run/logs").glob("*.stdout.jsonl"))
    assert [len(log.read_text().splitlines()) for log in logs] == [1, 1, 2]
    small, large = read_json("run/result.json")["measurements"]
    assert small["peak_memory_bytes"] < large["peak_memory_bytes"]

    plan = {"tests_per_process": "all"}
    run_llama(capsys, {"a": backend()}, "hydra.run.dir=all", shapes=shapes, plan=plan)
    shared = read_json("all/result.json")["measurements"]
    assert [row["buffer_bytes"] for row in shared] == [small["buffer_bytes"], large["buffer_bytes"]]
    assert "peak_memory_bytes" not in shared[0]


@pytest.mark.parametrize("plan", [{"min_time_s": 0.1}, {"cooldown_s": 0.001}])
def test_sharing_a_process_costs_no_test_more_repetitions_or_its_cooldown(capsys, plan):
    shapes = {"slow": {"n_prompt": 2}, "quick": {"n_prompt": 1}}
    timed = with_fixed_times("timed", {2: 10**9, 1: 2 * 10**7})
    run_llama(
        capsys,
        {"a": backend(timed)},
        shapes=shapes,
        plan=plan | {"tests_per_process": "auto", "max_blocks": 2},
    )
    logs = sorted(Path("run/logs").glob("*.stdout.jsonl"))
    assert [len(log.read_text().splitlines()) for log in logs] == [1, 1, 1, 1]


def test_energy_per_token_covers_the_timed_repetitions_alone(capsys, monkeypatch):
    def read_steady_power(_, seen, pids):
        seen.readings.append((now := time.monotonic(), {"cpu": WATTS * now}))

    monkeypatch.setattr(usage.EnergyMeters, "read", lambda _: {"cpu": 0})
    monkeypatch.setattr(usage.Sensors, "_read", read_steady_power)
    shapes = TESTS | {"deep": {"n_gen": 4, "n_depth": 64}}
    plan = {"metrics": ["joules_per_token"], "warmup": 1, "tests_per_process": "all"}
    status, _, err = run_llama(capsys, {"a": backend()}, shapes=shapes, plan=plan)
    assert status == 0, err
    for job in read_journal("run"):
        speeds = job["samples"][-1:] if "@" in job["case"]["test"] else job["samples"]
        expected = sum(WATTS / speed for speed in speeds) / len(speeds)
        assert job["series"]["joules_per_token"] == [pytest.approx(expected, rel=1e-3)]


@pytest.mark.parametrize("metric", ["joules_per_token", "peak_vram_bytes"])
def test_a_verdict_that_needs_a_missing_sensor_is_refused(capsys, monkeypatch, metric):
    monkeypatch.setattr(usage, "ROOT", Path("/nonexistent"))
    monkeypatch.setattr(nvidia.NVML, "_devices", [])
    status, _, err = run_llama(capsys, {"a": backend()}, plan={"metrics": [metric]})
    assert (status, f"{metric} needs" in err) == (2, True)


def test_the_fork_generates_at_a_depth_and_gets_a_whole_warm_up(capsys):
    Path("fork").write_text(f"#!{sys.executable} -S\nREAL = {build(9222)!r}{FORK}")
    Path("fork").chmod(0o755)
    shapes = TESTS | {f"{name}_deep": test | {"n_depth": 16} for name, test in TESTS.items()}
    own = backend("./fork", expect_backend="BLAS")
    run_llama(capsys, {"a": own}, shapes=shapes, plan={"tests_per_process": "all"})
    jobs = {job["case"]["test"]: job for job in read_journal("run")}
    assert [test for test, job in jobs.items() if job["status"] != "ok"] == ["pp8 @ d16"]
    assert "can only generate at a depth" in jobs["pp8 @ d16"]["cause"]
    log = max(Path("run/logs").glob("*.stdout.jsonl"))
    row, job = json.loads(log.read_text() + "]")[-1], jobs["tg4 @ d16"]
    assert job["warmup"] + job["samples"] == pytest.approx([4e9 / ns for ns in row["samples_ns"]])
    assert (len(job["warmup"]), "load_seconds" in job["series"]) == (1, False)


def test_a_load_whose_first_and_last_lines_are_read_together_still_has_a_time(capsys):
    held_back = faulty("held_back", '$REAL "$@" 2>err; grep "llama-bench: benchmark" err >&2')
    status, _, err = run_llama(capsys, {"a": backend(held_back)}, "plan.metrics=[load_seconds]")
    assert status == 0, err
    assert by_arm("run")["a"].value == pytest.approx(1e-4)
    assert [load_seconds(marks) for marks in ([], [2.0], [2.0, 2.5, 9.0])] == [None, None, 0.5]


@pytest.mark.parametrize(("seen", "expected"), [(120, {"peak_vram_bytes": [120]}), (9, {})])
def test_gpu_memory_below_llama_cpps_own_count_is_not_believed(seen, expected):
    outcome = with_readings(Outcome(), {"peak_vram_bytes": seen}, {"gpu_buffer_bytes": 100})
    assert outcome.series == expected
