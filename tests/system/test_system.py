"""The system's state, `doctor`, and secrets."""

import os
import subprocess
from pathlib import Path

import pytest

from orchestrator.redaction import Redactor
from orchestrator.system.advice import advice
from orchestrator.system.conditions import Conditions
from orchestrator.system.state import system_state
from tests.support import (
    call_cli,
    read_journal,
    read_json,
    run_cli,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)

CPU = "sys/devices/system/cpu"
CARD = "sys/class/drm/card1/device"
WORKSTATION = {
    "proc/cpuinfo": "model name\t: AMD RYZEN AI MAX+ 395\nflags\t: avx2",
    "proc/cmdline": "ro amd_iommu=off amdgpu.gttsize=126976 ttm.pages_limit=32505856",
    "etc/tuned/active_profile": "balanced\n",
    f"{CPU}/cpu0/cpufreq/scaling_governor": "powersave\n",
    f"{CPU}/cpufreq/boost": "1\n",
    f"{CPU}/cpufreq/policy0/scaling_cur_freq": "4200000\n",
    f"{CARD}/uevent": "DRIVER=amdgpu\nPCI_ID=1002:1586\n",
    f"{CARD}/mem_info_vram_total": "536870912\n",
    f"{CARD}/mem_info_gtt_total": "133143986176\n",
    f"{CARD}/power_dpm_force_performance_level": "auto\n",
    "sys/class/drm/card1-DP-1/device/uevent": "DRIVER=amdgpu\n",
    "sys/class/hwmon/hwmon0/name": "k10temp\n",
    "sys/class/hwmon/hwmon0/temp1_input": "91500\n",
}
ONCE = ["plan.max_blocks=1", "plan.min_time_s=0", "plan.warmup=0", "hydra.run.dir=run"]


@pytest.fixture
def workstation(tmp_path, monkeypatch):
    for name, text in WORKSTATION.items():
        Path("root", name).parent.mkdir(parents=True, exist_ok=True)
        Path("root", name).write_text(text)
    write_script("bin/nvidia-smi", "echo 'NVIDIA T4, 550.54, 15360, Disabled, 70.00'")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return tmp_path / "root"


def test_the_state_is_read_from_the_files_that_hold_it(workstation):
    state = system_state(Path(), workstation)
    assert (
        state["cpu"].items() >= {"model": "AMD RYZEN AI MAX+ 395", "governor": "powersave"}.items()
    )
    parameters = [state["kernel"][f"param_{name}"] for name in ("iommu", "gttsize", "pages_limit")]
    assert parameters == ["off", "126976", "32505856"]
    assert state["memory"]["vram_total_bytes"] == 2**29
    assert state["memory"]["gtt_total_bytes"] == 124 * 2**30
    assert state["tuned_profile"] == "balanced"
    assert [gpu["name"] for gpu in state["gpus"].values()] == ["1002:1586", "NVIDIA T4"]
    assert state["gpus"]["1"]["vram_total_bytes"] == 15 * 2**30


def test_a_missing_source_drops_its_field(tmp_path):
    state = system_state(tmp_path, tmp_path)
    assert not {"tuned_profile", "git"} & state.keys()
    assert "governor" not in state["cpu"]
    assert list(Conditions(tmp_path).read()) == ["load"]


def test_each_cause_of_noise_gets_its_cure(workstation):
    conditions = Conditions(workstation).read()
    assert (conditions["cpu_temperature_c"], conditions["cpu_clock_mhz"]) == (91.5, 4200)
    tips = " ".join(advice(system_state(Path(), workstation), conditions, on_battery=True))
    cures = [
        "cpupower",
        "no_turbo",
        "`high`",
        "nvidia-smi -pm 1",
        "cooldown_s",
        "Plug",
        "tuned-adm",
    ]
    assert [cure for cure in cures if cure not in tips] == []
    assert advice({"cpu": {"governor": "performance"}}, {"load": 0.1}, on_battery=False) == []


def test_a_run_records_the_state_and_the_conditions(capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("UNRELATED", "private")
    author = "-c user.name=t -c user.email=t"
    git = f"git init -q; git {author} commit -q --allow-empty -m t; git rev-parse HEAD"
    commit = subprocess.check_output(git, shell=True, text=True).strip()
    call_cli(capsys, "ab", "true", *ONCE, "tracking.enabled=false")
    state = read_json("run/manifest.json")["system"]
    assert state["git"] == {"commit": commit, "dirty": False}
    assert state["environment"]["OMP_NUM_THREADS"] == "3"
    assert "UNRELATED" not in state["environment"]
    assert "numpy" in state["packages"]
    assert state["opencl"]["0"]["name"]
    assert all(len(job["conditions"]["load"]) == 2 for job in read_journal("run"))


def test_doctor_shows_the_state_without_the_stores_password(capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter22@127.0.0.1:9")
    status, out, _ = call_cli(capsys, "doctor")
    assert status == 0
    assert all(
        topic in out for topic in ("cpu", "memory", "opencl 0", "llama-bench", "127.0.0.1:9")
    )
    assert "hunter22" not in out


def test_no_secret_is_stored_and_resume_asks_for_it(capsys):
    secrets = ["inherited-s3cret", "inline-s3cret", "flag-s3cret", "url-s3cret", "typed-s3cret"]
    leak = 'echo "$SITE_TOKEN $DB_PASSWORD $MY_API_KEY $0 $@" | tee seen >&2; [ -e works ]'
    argv = ["sh", "-c", leak, "--api-key", "flag-s3cret", "https://me:url-s3cret@127.0.0.1"]
    backends = {"a": {"runner": "command", "argv": argv, "env": {"DB_PASSWORD": "inline-s3cret"}}}
    environment = os.environ | {"SITE_TOKEN": "inherited-s3cret"}
    typed = "+backends.a.env.MY_API_KEY=typed-s3cret"
    run_cli(*write_sweep(backends=backends), *ONCE, typed, "tracking.enabled=true", env=environment)
    assert all(secret in Path("conf/seen").read_text() for secret in secrets)
    stored = [path for top in ("run", "outputs") for path in Path(top).rglob("*") if path.is_file()]
    assert Path("outputs/mlflow.db") in stored
    assert [path for path in stored if b"s3cret" in path.read_bytes()] == []

    status, _, err = call_cli(capsys, "resume", "run", "--retry-failed")
    assert status == 2
    assert "Set ORCHESTRATOR_SECRET_1" in err
    given = {"DB_PASSWORD": secrets[1], "MY_API_KEY": secrets[4]}
    given |= {"ORCHESTRATOR_SECRET_1": secrets[2], "ORCHESTRATOR_SECRET_2": secrets[3]}
    first = Path("conf/seen").read_text()
    Path("conf/seen").rename("conf/works")
    assert run_cli("resume", "run", "--retry-failed", env=environment | given).returncode == 0
    assert Path("conf/seen").read_text() == first


@pytest.mark.parametrize(
    "text",
    [
        "--max-tokens 1000000",
        "TOKENIZERS_PARALLELISM=falsey",
        "SCORE_TOKEN_TILE=1048576",
        "--token $TOKEN_FILE",
    ],
)
def test_what_only_looks_like_a_secret_is_kept(text):
    assert Redactor([text]).text(text) == text


def test_a_secret_is_out_of_the_log_before_the_job_ends():
    halves = "printf 'key: inherited-' >&2; sleep 0.1; printf 's3cret %40s' . >&2; sleep 671.5"
    environment = os.environ | {"SITE_TOKEN": "inherited-s3cret"}
    process = start_cli("ab", "--shell", halves, *ONCE, env=environment)
    wait_until(lambda: any(log.stat().st_size > 30 for log in Path("run/logs").glob("*")))
    process.kill()
    process.communicate()
    [log] = Path("run/logs").iterdir()
    assert log.read_text().startswith("key: **************** ")


@pytest.mark.parametrize(
    "text",
    [
        "PGPASSWORD=hunter22 psql",
        "API_TOKEN=hunt run",
        "curl -u me:hunter22 x",
        "curl -H 'X-Api-Key: hunter22' x",
        "a_" * 5000 + "b --hf-token hunter22",
    ],
    ids=lambda text: text[:12],
)
def test_secrets_are_found_in_a_command_line(text):
    assert "hunt" not in Redactor([text]).text(text)
