"""Energy and GPU memory, from made-up sensors."""

import os
import subprocess

import pytest

from orchestrator.system import gpu_memory, nvidia, usage
from orchestrator.system.energy import EnergyMeters
from orchestrator.system.usage import Sensors, Usage, descendants, peak_resident_bytes
from tests.support import need_program, wait_until

RAPL = "sys/class/powercap/intel-rapl"
NVML_STAND_IN = """
#include <stdint.h>
typedef struct { unsigned pid; uint64_t bytes; unsigned gpu, compute; } Process;
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, uint64_t *handle) { *handle = i + 1; return 0; }
int nvmlDeviceGetTotalEnergyConsumption(uint64_t handle, uint64_t *millijoules) {
    *millijoules = 5000000000000;
    return handle == 1 ? 0 : 3;  /* not supported */
}
int nvmlDeviceGetComputeRunningProcesses_v2(uint64_t handle, unsigned *count, Process *list) {
    list[0] = (Process){7, 1000};
    list[1] = (Process){8, handle == 1 ? 6ull << 30 : ~0ull};
    *count = 2;
    return 0;
}
int nvmlDeviceGetGraphicsRunningProcesses_v2(uint64_t handle, unsigned *count, Process *list) {
    return nvmlDeviceGetComputeRunningProcesses_v2(handle, count, list);
}
"""


@pytest.fixture(autouse=True)
def no_real_gpu(monkeypatch):
    monkeypatch.setattr(nvidia, "LIBRARY", "/nonexistent")
    nvidia.NVML.close()
    yield
    nvidia.NVML.close()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def client(number, vram, address="0000:03:00.0", driver="amdgpu", kind="memory"):
    head = f"pos:\t0\ndrm-driver:\t{driver}\ndrm-client-id:\t{number}\ndrm-pdev:\t{address}"
    return f"{head}\ndrm-{kind}-vram:\t{vram}\ndrm-memory-gtt: \t2 MiB\ndrm-engine-gfx:\t9 ns"


def test_rapl_counts_each_joule_once_and_across_a_wrap(tmp_path):
    zones = {
        ":0": "package-0",
        ":0:0": "core",
        ":0:1": "dram",
        ":1": "psys",
        "-mmio:0": "package-0",
    }
    for zone, name in zones.items():
        own = {"name": name, "max_energy_range_uj": 10_000_000, "energy_uj": 9_000_000}
        write(tmp_path / f"{RAPL}{zone}", own)
    meters = EnergyMeters(tmp_path)
    assert meters.read() == {"cpu": 0}
    write(tmp_path, {f"{RAPL}{zone}/energy_uj": 500_000 for zone in zones})
    assert meters.read() == {"cpu": pytest.approx(3)}


def test_amdgpus_power_is_integrated(tmp_path, monkeypatch):
    chip = tmp_path / "sys/class/hwmon/hwmon3"
    write(chip, {"name": "amdgpu", "power1_average": 100_000_000, "in1_input": 700})
    (chip / "device").symlink_to(tmp_path / "0000:03:00.0")
    meters, clock = EnergyMeters(tmp_path), iter([10, 12])
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: next(clock))
        meters.read()
        write(chip, {"power1_average": 200_000_000})
        totals = meters.read()
    assert totals == {"0000:03:00.0": pytest.approx(300)}
    assert meters.including_the_cpu == {"0000:03:00.0"}


def test_each_client_of_amdgpu_counts_once(tmp_path):
    files = {"1/fdinfo/3": client(5, "1024 KiB"), "1/fdinfo/4": client(5, "1024 KiB")}
    files |= {"2/fdinfo/3": client(5, "1024 KiB"), "2/fdinfo/0": "pos:\t0"}
    files |= {"2/fdinfo/5": client(5, 7, "0000:04:00.0", kind="resident")}
    files |= {"2/fdinfo/6": client(6, 1, driver="i915"), "3/fdinfo/3": client(9, 1)}
    write(tmp_path / "proc", files)
    held = gpu_memory.held_by([1, 2, 99], tmp_path)
    assert held == {"0000:03:00.0": 3 * 2**20, "0000:04:00.0": 2 * 2**20 + 7}


def test_nvidias_library_gives_energy_and_the_memory_of_our_processes(tmp_path, monkeypatch):
    library = str(tmp_path / "nvml.so")
    build = [need_program("cc"), "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(build, input=NVML_STAND_IN, text=True, check=True)
    monkeypatch.setattr(nvidia, "LIBRARY", library)
    assert gpu_memory.held_by([8], tmp_path) == {"nvidia0": 6 * 2**30}
    assert EnergyMeters(tmp_path).read() == {"nvidia0": 5e9}


@pytest.mark.parametrize(
    ("metered", "used", "on_gpu", "expected"),
    [
        ("cpu a", "", False, 1),
        ("a", "", False, None),
        ("cpu a b", "b", True, 101),
        ("cpu a", "", True, 11),
        ("cpu a b", "", True, None),
        ("cpu a", "a b", True, None),
        ("cpu", "", True, None),
        ("cpu apu", "apu", True, 1000),
    ],
)
def test_energy_is_that_of_what_did_the_work_or_absent(metered, used, on_gpu, expected):
    watts = {"cpu": 1, "a": 10, "b": 100, "apu": 1000}
    readings = [(at, {name: at * watts[name] for name in metered.split()}) for at in (0, 2, 4)]
    own = Usage({"apu"}, gpus=set(used.split()), readings=readings)
    assert own.joules(1.5, 2.5, on_gpu=on_gpu) == expected
    assert own.joules(3, 5, on_gpu=on_gpu) is None


def test_a_peak_that_has_passed_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "ROOT", tmp_path)
    with Sensors().watching(descendants) as nothing:
        pass
    assert nothing == Usage(set())
    write(tmp_path, {"sys/module/amdgpu/version": 1, "proc/2/fdinfo/3": client(5, "6 MiB")})
    pids = []
    with Sensors().watching(lambda: pids) as seen:
        pids.append(2)
        wait_until(lambda: seen.peak_vram_bytes)
        (tmp_path / "proc/2/fdinfo/3").unlink()
    assert (seen.peak_vram_bytes, seen.gpus) == (8 * 2**20, {"0000:03:00.0"})


def test_the_peak_of_a_running_process_is_in_bytes():
    assert 2**24 < peak_resident_bytes(os.getpid()) < 2**34
    assert peak_resident_bytes(2**30) is None
