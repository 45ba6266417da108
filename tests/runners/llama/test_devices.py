"""Which device an arm used. GPU builds are played by their rows and logs."""

import json
import os
import shutil
from pathlib import Path

import pytest

from orchestrator.runners.llama.devices import Wish, device_of, doubts, wrong_device
from orchestrator.runners.llama.placement import placement_in
from orchestrator.runners.outcome import Outcome
from tests.llama_support import backend, build, faulty, run_llama, tiny_model
from tests.support import by_arm, read_json, scripted_run

pytestmark = pytest.mark.usefixtures("model_cache")

HOST = "load_tensors:   CPU_Mapped model buffer size =     0.21 MiB\n"
SCRATCH = "llama_context:      CUDA0 compute buffer size =   669.48 MiB\n"
PINNED = "llama_context:  CUDA_Host compute buffer size =     9.01 MiB\n"
ALL, NONE = {"--n-gpu-layers": "99"}, {"--n-gpu-layers": "0"}
REMOTE = {"--rpc": "server:50052"}


def using(name, described="H100", layers=3):
    return (
        f"llama_model_load: using device {name} ({described}) (0000:01:00.0) - 80 MiB"
        f" free\nload_tensors: offloaded {layers}/3 layers to GPU\n{HOST}"
    )


def judged(asked, expected, backends, gpus, log):
    row = {"backends": backends, "gpu_info": gpus, "n_prompt": 512}
    wish, placement = Wish(asked, expected), placement_in(log)
    failure = wrong_device(row, wish, placement, log)
    return failure.status if failure else device_of(row, wish, placement)


@pytest.mark.parametrize(
    ("asked", "expected", "backends", "gpus", "log", "answer"),
    [
        (ALL, "CUDA", "CUDA,Vulkan", "H100, T4", using("CUDA1", "T4"), "T4"),
        (ALL, "Vulkan", "CUDA,Vulkan", "H100, H100", using("CUDA0"), "unsupported"),
        ({}, "BLAS", "CPU", "", HOST, "cpu_fallback"),
        (ALL, "Metal", "MTL,BLAS", "Apple M2", using("MTL0", "Apple M2"), "Apple M2"),
        (ALL, "Vulkan", "Vulkan", "R (RADV)", using("Vulkan0", "R (RADV)"), "R (RADV)"),
        (ALL, "CUDA", "CUDA", "H100", "llm_load_tensors:  CUDA0 buffer size = 3.5 MiB", "H100"),
        (ALL, "CUDA", "CUDA", "H100", f"offloaded 3/3 layers to GPU\n{HOST}", "cpu_fallback"),
        (ALL | {"--device": "none"}, "CUDA", "CUDA", "H100", "", "cpu_fallback"),
        ({}, None, "CUDA", "H100", using("CUDA0", layers=0), "cpu_fallback"),
        ({}, None, "Vulkan", "", "", "cpu_fallback"),
        ({}, None, "Vulkan", "H100, llvmpipe", using("Vulkan1", "llvmpipe"), "cpu_fallback"),
        ({}, None, "BLAS,RPC", "", HOST, "CPU"),
        ({"--device": "none"}, None, "CUDA", "H100", HOST, "CPU"),
        (NONE, None, "CUDA", "H100", using("CUDA0", layers=0) + PINNED, "CPU"),
        (NONE, None, "CUDA", "H100", using("CUDA0", layers=0) + SCRATCH, "unsupported"),
        (
            NONE | {"--device": "CUDA0"},
            None,
            "CUDA",
            "",
            using("CUDA0", layers=0) + SCRATCH,
            "H100",
        ),
        (REMOTE, None, "BLAS", "", HOST, "runtime_error"),
        (REMOTE, None, "CUDA", "H100", using("CUDA0"), "runtime_error"),
        (REMOTE, None, "RPC", "", using("RPC0", "a") + "Failed to connect to b", "runtime_error"),
        (REMOTE | ALL, None, "BLAS,RPC", "", using("RPC0", "server:50052"), "server:50052"),
    ],
)
def test_the_log_tells_the_device(asked, expected, backends, gpus, log, answer):
    assert judged(asked, expected, backends, gpus, log) == answer


def test_without_the_log_a_gpu_is_not_taken_as_shown():
    row = {"backends": "CUDA", "gpu_info": "H100"}
    assert "device_not_shown" in doubts(row, Wish(ALL, None), None)
    assert doubts(row | {"devices": "none"}, Wish(NONE, None), None) == {}


def rows_of(arm):
    logs = sorted(Path("run/logs").glob(f"*__{arm}__*.stdout.jsonl"))
    return [json.loads(log.read_text()) for log in logs]


def test_real_builds_are_kept_off_the_gpu_and_within_their_cpus(capsys):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    backends = {
        "new": backend(n_gpu_layers=0),
        "old": backend(build(5649), extra_args="-ngl 0"),
        "pinned": backend(threads=None, wrapper=pinned),
    }
    run_llama(capsys, backends)
    assert {(row.status, row.device) for row in by_arm("run").values()} == {("ok", "CPU")}
    [new], [old], [within] = map(rows_of, backends)
    assert (new["devices"], old["no_op_offload"], within["n_threads"]) == ("none", 1, 1)


@pytest.mark.parametrize(
    ("asked", "expected", "added"),
    [
        ({}, "BLAS", "--n-gpu-layers 0 --device none"),
        (NONE | {"--split-mode": "none"}, None, "--no-op-offload 1"),
        (NONE | {"--no-op-offload": "0"}, None, ""),
        (NONE | {"--override-tensor": "attn=CUDA0"}, None, ""),
        (ALL, None, ""),
    ],
)
def test_only_an_arm_that_asks_for_the_cpu_is_confined(asked, expected, added):
    flags = dict.fromkeys(["--n-gpu-layers", "--device", "--no-op-offload"])
    assert Wish(asked, expected).confining_arguments(flags) == added.split()


def gpu_backend():
    Path("gpu.log").write_text(using("CUDA1", "T4"))
    as_gpu = f"""case "$*" in *--verbose*) cat {Path("gpu.log").resolve()} >&2;; esac
        $REAL "$@" | sed 's/"gpu_info": "", "backends": "[^"]*"/"gpu_info": "H100, T4", \
"backends": "CUDA"/'"""
    return backend(faulty("gpu", as_gpu), expect_backend="CUDA")


def test_the_result_names_the_gpu_that_the_first_job_showed(capsys):
    backends = {"cpu": backend(), "gpu": gpu_backend()}
    _, out, _ = run_llama(capsys, backends, plan={"max_blocks": 2})
    assert [(row.device, row.blocks) for row in by_arm("run").values()] == [("CPU", 2), ("T4", 2)]
    assert "On T4: gpu" in out
    commands = sorted(Path("run/logs").glob("*__gpu__*.command.txt"))
    assert ["--verbose" in path.read_text() for path in commands] == [True, False]


def test_more_layers_than_the_model_has_are_named(capsys):
    run_llama(capsys, {"gpu": gpu_backend()}, vary={"n_gpu_layers": [3, 99]})
    texts = [note["text"] for note in read_json("run/result.json")["notes"]]
    assert "gpu:n_gpu_layers=99: n_gpu_layers above 3 makes no difference." in texts


def test_two_devices_never_make_one_value():
    devices = iter(["T4", "T4"])
    run = scripted_run(lambda *_: Outcome(samples=[1.0], device=next(devices, "H100")), arms=["a"])
    [row] = run.result.measurements
    assert (row.status, row.cause) == ("runtime_error", "it ran on H100, and earlier on T4")


def test_settings_that_make_no_difference_are_named(capsys):
    causes = {
        "long": (backend(n_ubatch=1024), "larger than the prompt, so it acts as 8"),
        "cut": (backend(n_batch=4, n_ubatch=8), "larger than n_batch, so it acts as 4"),
        "raised": (backend(build(5649), n_batch=4), "increasing to 64"),
        "experts": (backend(extra_args="-ncmoe 1"), "--n-cpu-moe makes no difference"),
        "replaced": (backend(threads=2), "grid.threads replaces"),
    }
    backends = {name: own for name, (own, _) in causes.items()} | {"fine": backend(n_ubatch=4)}
    run_llama(capsys, backends, "+grid.threads=[1]")
    notes = [note for note in read_json("run/result.json")["notes"] if note["kind"] == "no_effect"]
    texts = dict(note["text"].split(": ", 1) for note in notes)
    assert texts.keys() == causes.keys()
    assert all(cause in texts[name] for name, (_, cause) in causes.items())


@pytest.mark.parametrize("file", ["bin/changing", "libexec/libggml-cuda.so", "lib/libggml.so", "m"])
def test_a_replaced_build_or_model_stops_the_sweep(capsys, file):
    shutil.copy(tiny_model(), "m")
    for library in map(Path, ("libexec/libggml-cuda.so", "lib/libggml.so")):
        library.parent.mkdir()
        library.touch()
    changing = faulty("changing", f'$REAL "$@"; echo >>{Path(file).resolve()}')
    status, _, err = run_llama(capsys, {"a": backend(changing)}, models={"m": {"path": "m"}})
    assert (status, f"{file} has changed" in err) == (4, True)
