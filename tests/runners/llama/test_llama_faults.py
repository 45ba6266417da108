"""Every way in which llama-bench fails is named, and costs no more than its own cell."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.llama_support import TESTS, backend, faulty, run_llama, tiny_model
from tests.support import by_arm, processes_with, read_journal, read_json, write_script

pytestmark = pytest.mark.usefixtures("model_cache")
AS_CUDA = """$REAL "$@" | sed 's/"backends": "[^"]*"/"backends": "CUDA"/'"""


def test_a_sweep_full_of_faults_names_each_and_measures_the_good_arm(capsys):
    faults = {
        "killed": ("kill -9 $$", "out_of_memory"),
        "aborting": ("echo 'GGML_ASSERT(ok) failed' >&2; kill -ABRT $$", "runtime_error"),
        "silent": ("echo 'ggml_vulkan: Found 1 Vulkan devices' >&2", "incomplete"),
        "fallback": (f"echo 'failed to initialize CUDA: no device' >&2; {AS_CUDA}", "cpu_fallback"),
        "noisy": ("echo 'rocBLAS error: no solution' >&2; echo banner; $REAL \"$@\"", "ok"),
    }
    backends = {name: backend(faulty(name, fault)) for name, (fault, _) in faults.items()}
    backends |= {
        "good": backend(),
        "missing": backend("/no/such/llama-bench"),
        "no_gpu": backend(faulty("no_gpu", AS_CUDA), n_gpu_layers=99),
        "not_cuda": backend(expect_backend="CUDA"),
    }
    status, out, _ = run_llama(capsys, backends, plan={"retries": 0})
    assert status == 0
    expected = {name: status for name, (_, status) in faults.items()}
    expected |= {"good": "ok", "missing": "unsupported"}
    expected |= {"no_gpu": "cpu_fallback", "not_cuda": "cpu_fallback"}
    rows = by_arm("run")
    assert {name: row.status for name, row in rows.items()} == expected
    assert all(row.cause in out and row.value is None for row in rows.values() if row.cause)


def test_a_hang_is_told_from_a_timeout_by_its_log(capsys):
    words = {"timeout": "", "hang": "HW Exception by GPU node-1 reason :GPU Hang"}
    faults = {name: faulty(name, f"echo '{text}' >&2; sleep 621.5") for name, text in words.items()}
    backends = {name: backend(script) for name, script in faults.items()}
    run_llama(capsys, backends, plan={"timeout_s": 5, "retries": 0})
    assert [row.status for row in by_arm("run").values()] == [*words]
    assert processes_with("621.5") == []


def test_a_truncated_model_is_a_load_error(capsys):
    whole = tiny_model().read_bytes()
    Path("models").mkdir()
    for name, content in {"whole": whole, "cut": whole[: len(whole) // 2], "a,b": whole}.items():
        Path(f"models/{name}.gguf").write_bytes(content)
    status, _, _ = run_llama(capsys, {"a": backend()}, models={"all": {"path": "models"}})
    rows = read_json("run/result.json")["measurements"]
    assert status == 0
    assert {row["case"]["model"]: row["status"] for row in rows} == {
        "a,b": "load_error",
        "cut": "load_error",
        "whole": "ok",
    }


@pytest.mark.parametrize("wrapper", ["setsid -f", "nohup"])
def test_a_timeout_ends_a_process_that_its_wrapper_detached(capsys, wrapper):
    nap = f"sleep 622.{os.getpid()}"  # unlike that of another run of these tests
    hanging = faulty("hanging", f"trap '' TERM; setsid -f {nap}; {nap}")
    is_alive = f"grep -qs '622[.]{os.getpid()}' /proc/[0-9]*/cmdline"
    witness = faulty("witness", f"{is_alive} && exit 1; echo none is left >&2")
    backends = {
        "hanging": backend(hanging, wrapper=wrapper),
        "next": backend(witness, wrapper=wrapper),
    }
    run_llama(capsys, backends, plan={"timeout_s": 5, "retries": 0, "order": "sequential"})
    hung, later = read_journal("run")
    assert (hung["status"], later["status"]) == ("timeout", "incomplete")
    assert "none is left" in later["excerpt"]
    assert processes_with(nap) == []


def test_a_timeout_reaches_a_process_that_a_daemon_started(capsys):
    """As with `podman exec`, the program is no descendant of its wrapper."""

    os.mkfifo("requests")
    daemon = subprocess.Popen(["sh", "-c", 'read line <requests; eval "$line"'])
    forward = (
        f'case "$*" in *jsonl*) echo "$*" >{Path("requests").resolve()}; sleep 60;; esac; exec "$@"'
    )
    own = backend(faulty("hanging", "sleep 623.5"), wrapper=[write_script("bin/client", forward)])
    run_llama(capsys, {"a": own}, plan={"timeout_s": 5, "retries": 0})
    assert by_arm("run")["a"].status == "timeout"
    assert processes_with("623.5") == []
    assert daemon.wait() == 137


def test_a_transient_failure_is_retried_and_recorded(capsys):
    flaky = faulty("flaky", '[ -e tried ] && exec $REAL "$@"; touch tried; exit 1')
    _, out, _ = run_llama(capsys, {"a": backend(flaky)})
    assert [job["status"] for job in read_journal("run")] == ["runtime_error", "ok"]
    assert by_arm("run")["a"].status == "ok"
    assert "worked when retried" in out


def test_a_crash_in_one_of_a_process_tests_costs_that_test_alone(capsys):
    fault = (
        'case "$*" in *"-n 4"*) $REAL "$@" | sed \'/"n_gen": 4,/,$d\'; exit 134;; esac; $REAL "$@"'
    )
    shapes = TESTS | {"both": {"n_prompt": 8, "n_gen": 2}}
    plan = {"tests_per_process": "all", "max_blocks": 2}
    run_llama(capsys, {"a": backend(faulty("crashing", fault))}, shapes=shapes, plan=plan)
    rows = read_json("run/result.json")["measurements"]
    assert [(row["case"]["test"], row["status"], row["blocks"]) for row in rows] == [
        ("pp8", "ok", 2),
        ("tg4", "runtime_error", None),
        ("pp8+tg2", "ok", 2),
    ]
