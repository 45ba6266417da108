"""`+sweep=check`: every shipped kernel on awkward cases, on the CPU device and under Oclgrind."""

import re
import subprocess
from pathlib import Path

import pytest

from benchmarks.self_comparison import pairs, sweep_of
from orchestrator.cli.main import main
from orchestrator.system.instructions import cpu_flags, has_sixteen_lanes, paths_of
from tests.support import ORCHESTRATOR, ROOT, call_cli, need_program, read_json

RUN = ["+sweep=check", "hydra.run.dir=run"]
OCLGRIND = ["--data-races", "--uniform-writes"]
QUICK_TO_SIMULATE = (
    "gemv_one,gemv_ragged,gemv_long,gemv_half_zero_points,f32_one,f32_vectors,f16_vectors,"
    "q8_0_vectors,q4_0_tiles,q4_K_vectors,attention_odd_heads"
)
# The fewest columns with which a tile in local memory is filled twice.
REFILLED = "+shapes.refilled={workload:mul_mat,type:q8_0,m:5,n:3,k:64}"
# Compiling is what costs, so the other paths get one case of each kind.
OF_EACH_KIND = (
    "gemv_tall,gemv_half_zero_points,q8_0_streams,q4_0_streams,q8_0_tiles,q4_K_vectors,"
    "q4_K_tiles,attention_odd_heads"
)
OTHER_PATHS = '*_paths,"PORTABLE=1"'
ALIKE = '"opencl_int8:PORTABLE=1",opencl_int8_paths,mul_mat_opencl_paths'
# With these, a CPU without AVX-512 runs the tiles and streams that AVX-512 gets.
WIDE = [
    f"+backends.{name}.defines.WIDE_REGISTERS=32"
    for name in ("opencl_tuned_paths", "mul_mat_int8_paths", "attention_opencl_paths")
    if not has_sixteen_lanes()
]
FAR = "+backends.mul_mat_int8_paths.defines.READS_FAR=1"


def wholes(folder="."):
    rows = read_json(Path(folder, "run/result.json"))["measurements"]
    return [row for row in rows if row["stage"] is None]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    def checked(*overrides):
        folder = tmp_path_factory.mktemp("check")
        status = main(["+sweep=check", f"hydra.run.dir={folder}/run", *overrides])
        found = wholes(folder)
        assert status == 0, [row for row in found if row["status"] != "ok"]
        return found

    others = checked(f"only=[{OTHER_PATHS},{OF_EACH_KIND}]", f"skip=[{ALIKE}]", *WIDE, FAR)
    return checked(f"skip=[{OTHER_PATHS}]") + others


def test_every_kernel_is_right(rows):
    for row in rows:
        is_float = row["arm"].startswith("mul_mat_int8") and row["case"]["type"].startswith("f")
        assert row["status"] == ("unsupported" if is_float else "ok"), row
    for backend in ("opencl_tuned", "mul_mat_int8", "attention_opencl"):
        arms = {row["arm"] for row in rows if row["arm"].startswith(backend)}
        assert len(arms) >= 1 + len(paths_of(cpu_flags()))


def test_every_shipped_kernel_backend_is_checked_on_its_own_workload(rows):
    texts = {file.stem: file.read_text() for file in (ROOT / "conf" / "backends").glob("*.yaml")}
    shipped = {name for name, text in texts.items() if re.search("runner: (opencl|python)", text)}
    backends = [row["arm"].partition(":")[0].removesuffix("_paths") for row in rows]
    assert set(backends) == shipped
    for backend, row in zip(backends, rows, strict=True):
        assert f"workload: {row['case']['workload']}\n" in texts[backend]


def test_exact_kernels_are_far_inside_the_tolerance(rows):
    for row in rows:
        case = row["case"]
        rounds = "int8" in row["arm"] or case.get("dtype") == "float16"
        rounds |= row["arm"].startswith("mul_mat_opencl") and case["type"].startswith("q")
        assert rounds or row["relative_error"] < 2e-5, row


def test_the_self_comparisons_arms_with_more_work_are_right(capsys, tmp_path):
    longer = {f"longer_{name}": arm for name, (_, arm) in pairs(tmp_path).items()}
    small = "shapes=[]", "+shapes.small={m:1,n:640,k:64}", "plan=bracket", "cache=warm"
    status, out, err = call_cli(capsys, *sweep_of(longer), *small, "check=true", RUN[1])
    assert status == 0, out + err
    assert {row["arm"]: row["status"] for row in wholes()} == dict.fromkeys(longer, "ok")


def test_a_wrong_kernel_exits_3(capsys):
    source = (ROOT / "kernels" / "gemv_simple.cl").read_text()
    Path("wrong.cl").write_text(source.replace("i < (uint)k", "i < (uint)k / 32 * 32"))
    wrong = "backends.opencl_simple.source=wrong.cl"
    status, out, _ = call_cli(capsys, *RUN, wrong, "only=[opencl_simple,gemv_ragged]")
    assert (status, "wrong_result" in out) == (3, True)


def under_oclgrind(*overrides):
    command = [need_program("oclgrind"), *OCLGRIND, *ORCHESTRATOR, *RUN, "device=oclgrind"]

    done = subprocess.run([*command, *overrides], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {(row["device"], row["status"]) for row in wholes()} == {("Oclgrind Simulator", "ok")}
    return Path("run/logs/worker.log").read_text()


def test_gpu_kernels_have_no_race_and_stay_in_bounds():
    assert under_oclgrind(REFILLED, f"only=[*gpu*,refilled,{QUICK_TO_SIMULATE}]") == ""
    assert len({row["arm"] for row in wholes()}) == 4


def test_oclgrind_would_see_a_missing_barrier():
    source = (ROOT / "kernels" / "gemv_gpu_basic.cl").read_text()
    # Harmless to the result in the order in which Oclgrind runs work-items, but a race.
    last = "    barrier(CLK_LOCAL_MEM_FENCE);\n    if (lane < ROWS"
    assert last in source
    Path("racy.cl").write_text(source.replace(last, "    if (lane < ROWS"))
    racy = "backends.opencl_gpu_basic.source=racy.cl"
    assert "data race" in under_oclgrind(racy, "only=[opencl_gpu_basic,gemv_half_zero_points]")
