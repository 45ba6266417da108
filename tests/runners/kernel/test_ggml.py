"""`runner: ggml`, on conda-forge's builds. Those repack nothing, which GGML_LIB_DIR's may."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from orchestrator.runners.files import digest_of
from orchestrator.runners.kernel.languages.ggml import find_libraries, unused_features
from orchestrator.runners.kernel.messages import Choose, Draw, InputSet, Method
from orchestrator.runners.kernel.recipes import PythonRecipe
from orchestrator.runners.kernel.worker import ggml
from orchestrator.runners.kernel.worker.case import HeldCase
from orchestrator.runners.kernel.worker.choice import choose
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.schedule.sampling import Sampling
from orchestrator.system.instructions import cpu_flags
from orchestrator.workloads.functions import Function
from tests.llama_support import build
from tests.runners.kernel.support import notes_on, run_project
from tests.support import ROOT, call_cli, need_program, read_json

TYPES = {"f32": 1e-5, "f16": 3e-3, "q8_0": 0.04, "q4_0": 0.04, "q4_K": 0.05}
PRODUCT = {"workload": "mul_mat", "m": 3, "n": 24, "k": 512}
ATTENTION = {"workload": "decode_attention", "tokens": 700, "cache_capacity": 800, "window": 600}
ONCE = {"order": "random", "max_blocks": 1, "rounds": 1}
# Stands for one of the CPU libraries of an official build, and gets its functions from a real one.
VARIANT = "int ggml_backend_score(void) { return SCORE; }"


def prefix(number):
    return Path(build(number)).parents[1]


def backend(library, workload="mul_mat", **settings):
    return {"runner": "ggml", "workload": workload, "library": str(library), **settings}


def empty_build(folder):
    Path(folder).mkdir(parents=True)
    for name in ("libggml-base.so", "libggml-cpu.so"):
        Path(folder, name).write_text("not a library")
    return folder


def build_with_variants(folder):
    real = prefix(9222) / "lib"
    folder.mkdir()
    (folder / "libggml-base.so").symlink_to(real / "libggml-base.so")
    for name, score in {"alderlake": 0, "haswell": 64, "x64": 1}.items():
        linking = ["-Wl,--no-as-needed", real / "libggml-cpu.so", f"-Wl,-rpath,{real}"]
        output = ["-shared", "-fPIC", "-o", folder / f"libggml-cpu-{name}.so"]
        argv = [need_program("cc"), f"-DSCORE={score}", *output, "-xc", "-", "-xnone", *linking]
        subprocess.run(argv, input=VARIANT, text=True, check=True)
    return folder


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ggml")
    backends = {
        "old": backend(prefix(5649), workload=None, flash_attn=False),
        "variants": backend(build_with_variants(folder / "official")),
        "repacked": backend(prefix(9222) / "lib", repack=True),
        "flash": backend(prefix(9222), "decode_attention", flash_attn=True),
    }
    shapes = {name: PRODUCT | {"type": name, "bs": 2, "nr": 2} for name in TYPES}
    shapes["attention"] = ATTENTION | {"query_heads": 6, "kv_heads": 2, "head_dimension": 64}
    # More launches than one graph holds.
    result = run_project(folder, {}, backends, ONCE | {"launches": 90}, shapes=shapes, threads=1)
    arms = read_json(folder / "run" / "manifest.json")["arms"]
    return result, {arm["name"]: arm["identity"] for arm in arms}


def rows_of(result, *arms, workload="mul_mat"):
    rows = result["measurements"]
    return [row for row in rows if row["arm"] in arms and row["case"]["workload"] == workload]


def test_two_builds_multiply_every_type_rightly(swept):
    rows = rows_of(swept[0], "old", "variants")
    assert len(rows) == 2 * len(TYPES)
    for row in rows:
        assert (row["status"], row["repack"]) == ("ok", 0), row
        assert 0 < row["relative_error"] < TYPES[row["case"]["type"]]


def test_attention_reads_the_live_tokens_alone_with_flash_attention_or_without(swept):
    rows = rows_of(swept[0], "old", "flash", workload="decode_attention")
    assert [(row["status"], row["flash_attn"]) for row in rows] == [("ok", 0), ("ok", 1)]
    assert {row["bytes"] - row["warm_bytes"] for row in rows} == {2 * 2 * 600 * 64 * 2}


def test_repacking_that_a_build_lacks_is_not_passed_off_as_done(swept):
    assert {row["status"] for row in rows_of(swept[0], "repacked")} == {"unsupported"}


def test_each_build_is_identified_and_its_best_variant_is_taken(swept):
    result, identities = swept
    old, new = identities["old"], identities["variants"]
    assert new["cpu_library"] == "libggml-cpu-haswell.so"
    assert (new["ggml_version"], "ggml_version" in old) == ("0.12.0", False)
    assert old["library_sha256"] != new["library_sha256"]
    assert "SSE3" in old["cpu_features"].split()
    assert ("built without AVX2" in notes_on(result, "built_for_less")) == ("avx2" in cpu_flags())


@pytest.mark.parametrize(
    ("built_with", "flags", "unused"),
    [
        ("AVX2 FMA", "avx2 fma sse2", ()),
        ("AVX2", "avx2 avx512f avx512_vnni", ("AVX512", "AVX512_VNNI")),
        ("AVX512 AVX512_VNNI", "avx512f avx512_vnni avx_vnni", ()),
        ("NEON", "asimd asimddp", ("DOTPROD",)),
    ],
)
def test_features_that_a_build_leaves_unused(built_with, flags, unused):
    assert unused_features({*built_with.split()}, {*flags.split()}) == unused


def test_a_cold_cache_is_swept_with_ggml_s_own_threads(tmp_path):
    shapes = {"small": PRODUCT | {"type": "q8_0"}}
    backends = {"own": backend(prefix(9222))}
    result = run_project(
        tmp_path, {}, backends, ONCE | {"launches": 2}, shapes=shapes, cache="cold", threads=1
    )
    [row] = result["measurements"]
    assert (row["status"], row["weight_copies"]) == ("ok", 2)
    assert row["peak_int8_gops"] > 0


@pytest.mark.skipif(not os.environ.get("GGML_LIB_DIR"), reason="GGML_LIB_DIR names no native build")
def test_repacked_weights_and_their_copies_are_right(tmp_path):
    backends = {"own": backend(os.environ["GGML_LIB_DIR"], repack=True)}
    shapes = {name: PRODUCT | {"type": name, "m": 5} for name in ("q4_0", "q4_K")}
    result = run_project(
        tmp_path, {}, backends, {"launches": 3}, shapes=shapes, cache="cold", threads=1
    )
    assert [(row["status"], row["repack"]) for row in result["measurements"]] == [("ok", 1)] * 2


@pytest.mark.parametrize(("favourite", "chosen"), [(None, 1), (2, 2), (0, 1)])
def test_the_faster_way_is_chosen_unless_another_arm_s_is_close(monkeypatch, favourite, chosen):
    """On a clock that only the ways themselves move."""
    source = b"now = [0]\ndef run(ns): now[0] += ns"
    run = Function(str(Path("ways.py").resolve()), "run", source)
    now = run.load_module().now
    monkeypatch.setattr("time.perf_counter_ns", lambda: now[0])
    monkeypatch.setattr("orchestrator.runners.kernel.worker.choice._SHORTEST_S", 0)
    unused = dict.fromkeys(["layout", "tolerance", "setup", "synchronize", "device"])
    ways = [PythonRecipe(stages=(run,), tuning=(("ns", ns),), **unused) for ns in (950, 800, 850)]
    case = HeldCase()
    case.hold(Draw(None, {}, 1, 0), None, ())
    method = Method(Sampling(0, 1, 0), False, 1, uses_gpu=False, on_device_clock=False, metrics=())
    assert (
        choose(case, Choose(tuple(ways), favourite, method, InputSet(0, 0)), Unpinned()) == chosen
    )


class Unpinned:
    def expect_new_arm(self, has_own_process): ...

    def watching(self):
        return nullcontext()


def test_a_build_that_is_replaced_in_mid_sweep_is_not_loaded():
    files = find_libraries(Path(empty_build("build")))
    sha256 = digest_of(files)
    files[1].write_text("rebuilt")
    with pytest.raises(ArmError, match="replaced during the sweep"):
        ggml._library(tuple(map(str, files)), sha256)


def test_the_libraries_are_found_beside_static_and_older_ones():
    folder = Path(empty_build("llama.cpp/build/bin"))
    for name in ("libggml-base.a", "libggml-base.so.0.9.4", "libggml-cpu.a"):
        (folder / name).touch()
    expected = [folder / "libggml-base.so", folder / "libggml-cpu.so"]
    assert [find_libraries(each) for each in (folder, *folder.parents[:2])] == [expected] * 3


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ([], "environment variable GGML_LIB_DIR"),
        (["+vary.library=[nowhere]"], "no libggml-base and libggml-cpu in nowhere"),
        (["+vary.library=[broken]"], "does not load"),
        (["workload=mul_mat", "+vary.flash_attn=[true]"], "only to the workload decode"),
        (["+backends.ggml.workload=gemv"], "runs mul_mat and decode_attention"),
    ],
)
def test_a_library_or_setting_that_cannot_work_is_refused(capsys, monkeypatch, overrides, words):
    monkeypatch.delenv("GGML_LIB_DIR", raising=False)
    empty_build("broken")
    status, _, err = call_cli(capsys, "+sweep=ggml", "tracking.enabled=false", *overrides)
    assert (status, words in err) == (2, True), err


def test_the_sweeps_of_the_manual_compose(capsys, monkeypatch):
    monkeypatch.setenv("GGML_LIB_DIR", empty_build("build/bin"))
    shutil.copytree("build", "build-new")
    lines = re.findall(
        r"^    orchestrator (.*[^\\\n])$", (ROOT / "docs" / "ggml.md").read_text(), re.M
    )
    assert len(lines) >= 3
    for line in lines:
        status, _, err = call_cli(capsys, *shlex.split(line), "dry_run=true")
        assert status == 0, (line, err)
