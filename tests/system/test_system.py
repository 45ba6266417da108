"""The system's state, and `doctor`."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from orchestrator.system import nvidia
from orchestrator.system.advice import advice
from orchestrator.system.conditions import Conditions
from orchestrator.system.state import system_state
from tests.support import (
    call_cli,
    need_program,
    read_journal,
    read_json,
    write_script,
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
    assert set(Conditions(tmp_path).read()) - dict(nvidia.NVML.read()).keys() == {"load"}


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


NVML_STAND_IN = """
#include <stdint.h>
int opened, queries;
int nvmlInit_v2(void) { opened++; return 0; }
int nvmlShutdown(void) { opened--; return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, uint64_t *handle) {
    *handle = (1ull << 40) + i;
    return i == 2 ? 4 : 0;  /* no permission */
}
int nvmlDeviceGetTemperature(uint64_t handle, int sensor, unsigned *degrees) {
    queries++;
    *degrees = 90 - (handle & 3);
    return handle >> 40 != 1 || sensor != 0;
}
int nvmlDeviceGetClockInfo(uint64_t handle, int clock, unsigned *mhz) {
    *mhz = handle & 1 ? 1410 : 9999;
    return handle & 1 && clock == 1 ? 0 : 3;  /* not supported */
}
"""


def test_nvidia_gpus_are_read_through_their_library_and_seldom(tmp_path, monkeypatch):
    library = str(tmp_path / "nvml.so")
    build = [need_program("cc"), "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(build, input=NVML_STAND_IN, text=True, check=True)
    opened, queries = (ctypes.c_int.in_dll(ctypes.CDLL(library), n) for n in ("opened", "queries"))
    monkeypatch.setattr(nvidia, "LIBRARY", library)
    nvidia.NVML.close()
    conditions = Conditions(tmp_path)
    readings = [conditions.read() for _ in range(1000)]
    assert (readings[-1]["gpu_temperature_c"], readings[-1]["gpu_clock_mhz"]) == (90, 1410)
    assert opened.value == 1
    assert queries.value < 1000
    nvidia.NVML.close()
    assert opened.value == 0
