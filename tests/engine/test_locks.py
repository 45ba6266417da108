"""One benchmark at a time per device."""

import os
from pathlib import Path

import pytest

from orchestrator.spec.kinds import find_kind
from tests.support import processes_running, run_cli, start_cli, wait_until

ONCE = ["plan.max_blocks=1", "plan.min_time_s=0", "--warmup=0", "tracking.enabled=false"]


def on_gpu(number):
    return os.environ | {"CUDA_VISIBLE_DEVICES": str(number)}


@pytest.fixture
def holder():
    process = start_cli("ab", "sleep 641.5", *ONCE, "hydra.run.dir=held", env=on_gpu(0))
    wait_until(lambda: processes_running("sleep 641.5"))
    yield process
    process.kill()
    process.communicate()


@pytest.mark.parametrize("device", ["the same GPU", "any"])
def test_a_sweep_says_whom_it_waits_for_and_the_lock_dies_with_its_holder(holder, device):
    waiter = start_cli("ab", "touch ran", *ONCE, env=on_gpu(0) if device != "any" else None)
    message = waiter.stderr.readline()
    assert f"process {holder.pid}, {Path('held').resolve()}" in message
    assert not Path("ran").exists()
    holder.kill()
    waiter.communicate()
    assert (waiter.returncode, Path("ran").exists()) == (0, True)


def test_different_gpus_run_in_parallel(holder):
    done = run_cli("ab", "true", *ONCE, env=on_gpu(1), timeout=120)
    assert (done.returncode, holder.poll()) == (0, None)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"runner": "llama_bench"}, {"cpu", "gpus"}),
        ({"runner": "llama_bench", "n_gpu_layers": 0}, {"cpu"}),
        ({"runner": "llama_bench", "env": {"HIP_VISIBLE_DEVICES": "1,2"}}, {"gpu-1", "gpu-2"}),
        ({"runner": "command", "argv": "x", "env": {"CUDA_VISIBLE_DEVICES": ""}}, {"cpu"}),
        (
            {"runner": "llama_bench", "env": {"CUDA_VISIBLE_DEVICES": 0, "SLURM_JOB_GPUS": 3}},
            {"gpu-3"},
        ),
        ({"runner": "opencl", "source": "x.cl", "device": "cpu"}, {"cpu"}),
    ],
)
def test_what_each_kind_of_arm_holds(monkeypatch, settings, expected):
    for name in [name for name in os.environ if name.endswith("_VISIBLE_DEVICES")]:
        monkeypatch.delenv(name)
    assert find_kind(settings["runner"], "runner")(**settings).resources() == expected
