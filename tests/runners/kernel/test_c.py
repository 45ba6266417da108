"""`runner: c`, with the real compiler."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from orchestrator import Launch, Layout
from orchestrator.runners.kernel.recipes import CRecipe
from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.worker import c_compiler
from orchestrator.runners.kernel.worker.build_cache import cached
from orchestrator.runners.kernel.worker.c import CArm
from orchestrator.runners.kernel.worker.c_declarations import (
    aliases_in,
    definitions_in,
    parameter_of,
)
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.workloads.functions import WorkloadError
from tests.runners.kernel.support import rows_of, run_project, write_project
from tests.support import ROOT, call_cli, need_program, read_json, write_script


@pytest.fixture(scope="module", autouse=True)
def _own_cache(tmp_path_factory):
    need_program("g++")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(textwrap.dedent(text).encode())


def prepared(source, flags=(), compiler="gcc", kernel=None, layout=None, size=1, **defines):
    """In this process, as a new worker would make it."""
    c_compiler.unit_of.cache_clear()
    tree, layout = SourceTree.read(Path(source), flags), layout or Layout()
    unused = dict.fromkeys(["layout", "tolerance", "device"])
    tuning = tuple(defines.items())
    recipe = CRecipe(tree=tree, kernel=kernel, compiler=(compiler,), tuning=tuning, **unused)
    values = {"x": np.arange(4, dtype=np.float32), "n": 4, "a": 0.1, "none": None, **layout.scratch}
    outputs = {"output": np.full(size, np.nan)}
    return CArm(recipe, ArmInputs(values, ["x"], [], layout, [], [], ["output"]), outputs), outputs


def answer(*arguments, **options):
    arm, outputs = prepared(*arguments, **options)
    loaded = arm.load(1, outputs)
    loaded.launch(0)
    loaded.refuse_unfinished_work(None)
    return loaded.read_outputs()["output"].tolist()


@pytest.mark.parametrize(
    ("declaration", "name", "dtype", "is_pointer", "is_const"),
    [
        ("const float *restrict x", "x", "f4", True, True),
        ("real *const y", "y", "f8", True, False),
        ("float const x[static 4]", "x", "f4", True, True),
        ("int (*grid)[n]", "grid", "i4", True, False),
        ("vector x", "x", "f8", True, True),
        ("long unsigned int n", "n", "u8", False, False),
        ("unsigned n", "n", "u4", False, False),
        ("const std::size_t &n = 4", "n", "u8", False, True),
        ("bool on __attribute__((unused))", "on", "?", False, False),
        ("const struct block *w", "w", None, True, True),
        ("void *out", "out", None, True, False),
    ],
)
def test_a_parameter_is_read_as_the_compiler_reads_it(
    declaration, name, dtype, is_pointer, is_const
):
    code = "typedef unsigned long size_t; using real = double; typedef const real *vector;"
    found = parameter_of("k", declaration, aliases_in(code))
    assert (found.name, found.dtype) == (name, dtype)
    assert (found.is_pointer, found.is_const) == (is_pointer, is_const)


def test_only_the_functions_that_a_source_defines_are_found():
    found = definitions_in("""
        #define OPEN \\
            {
        void declared(int n);  // void commented(int n) {}
        struct __attribute__((packed)) S { S(); int member() { return '{'; } int n; };
        S::S() : n(1) {}
        const int table[] = {1, 2};
        auto lambda = [](int n) { return "}"; };
        extern "C" { [[gnu::hot]] void plain(void) {} }
        namespace a { namespace { template <int N = 2>
        __attribute__((target("avx2"))) auto inner(pair<int, int> *p, int n) noexcept(true) {} } }
    """)
    assert {name: each.declarations for name, each in found.items()} == {
        "plain": (),
        "a::inner": ("pair<int, int> *p", "int n"),
    }


SUM = """\ufeff#include "sum.h"\r
#include "sum.h"\r
static double term(float value) { return value * FACTOR; }\r
double index(long n, const double *none, const real *x, long double a) {\r
    double sum = none ? 0 : a;\r
    while (n--) sum += term(x[n]);\r
    return sum + extra();\r
}"""
PARTS = {
    "my kérnels/sum.c": SUM,
    "my kérnels/inc/sum.h": "#pragma once\ntypedef float real; struct s { int n; }; int extra();",
    "my kérnels/extra.c": "int extra(void) { return 100; }",
}
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fno-builtin"]


def test_a_returned_number_headers_more_sources_and_a_name_that_libc_has():
    write(PARTS)
    assert answer("my kérnels/sum.c", ["-I", "inc", "extra.c", *STRICT], FACTOR=2) == [112.1]


def test_cpp_with_templates_stages_and_two_builds_that_keep_their_own_statics():
    write({"k.cpp": """
        enum class Count { four = 4 };
        inline int &start() { static int value = START; return value; }
        namespace mine {
        template <int N> void first(const float *x, float *between, Count n) {
            int *one = new int(N);
            *between = x[int(n) - 1] * *one + start();
            delete one;
        }
        }
        void second(const float *between, double *y, const double &a) { *y = *between + a; }
    """})  # fmt: skip
    launches = [
        Launch([], kernel="mine::first<START>", stage="a"),
        Launch([], kernel="second", stage="b"),
    ]
    layout = Layout(launches=launches, scratch={"between": np.zeros(1, np.float32)})
    assert [answer("k.cpp", layout=layout, START=start) for start in (1, 2)] == [[4.1], [8.1]]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("void k(double *y) {\n nonsense; }", "k.c, line 2: 'nonsense' undeclared"),
        ('#include "absent.h"', "k.c, line 1: absent.h: No such file"),
        ("void gone(void); void k(double *y) { gone(); }", "undefined symbol: gone. Name the"),
        ("void k(double *y) { y[0] = y[1] = 0; }", "writes past the end of 'output'"),
        ("void k(float *y) {}", "Make it float32 with the problem's `output_dtype`"),
        ("void k(double *y) {} void other(double *y) {}", "Set `kernel` to one of: k, other"),
        ("void k(const float *x) {}", "nowhere to write its result"),
    ],
)
def test_a_mistake_is_named(code, words):
    write({"k.c": code})
    with pytest.raises((ArmError, WorkloadError), match=words) as raised:
        answer("k.c")
    assert "orchestrator-" not in f"{raised.value} {getattr(raised.value, 'excerpt', '')}"


def test_a_build_is_reused_until_anything_that_went_into_it_changes():
    write({"k.c": "#include <far.h>\ndouble k(void) { return FAR + NEAR; }"})
    write({"system/far.h": "#define FAR 1"})
    script = f'case "$*" in *-shared*) echo >> {Path.cwd()}/builds;; esac; exec gcc "$@"'
    compiler = write_script("cc", script)

    def answer_and_builds(*flags, near=0):
        [value] = answer("k.c", ["-isystem", "system", *flags], compiler, NEAR=near)
        return value, Path("builds").read_text().count("\n")

    assert [answer_and_builds(), answer_and_builds()] == [(1, 1), (1, 1)]
    assert [answer_and_builds("-O0"), answer_and_builds(near=10)] == [(1, 2), (11, 3)]
    write({"system/far.h": "#define FAR 2"})
    assert answer_and_builds() == (2, 4)
    write_script("cc", f"{script} # upgraded")
    assert answer_and_builds() == (2, 5)


def test_the_files_that_flags_link_are_part_of_an_arm():
    write(dict.fromkeys(["k.c", "lib/libm1.a", "lib/libm2.a", "more.o", "k.profdata"], ""))
    flags = ["-L", "lib", "-lm1", "more.o", "-fprofile-use=k.profdata", "-O3"]
    linked = SourceTree.read(Path("k.c"), flags).other_inputs()
    assert [path.name for path in linked] == ["libm1.a", "more.o", "k.profdata"]


def test_an_edit_after_the_start_changes_nothing():
    write({"k.c": '#include "h.h"\ndouble k(void) { return H; }', "h.h": "#define H 1"})
    tree = SourceTree.read(Path("k.c"), [])
    write({"k.c": "broken", "h.h": "#error"})
    assert [*c_compiler.Unit(["gcc"], tree, []).functions] == ["k"]


def test_the_cache_gives_whole_entries_or_builds_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    built = os.urandom(2**20)
    with ThreadPoolExecutor(8) as pool:
        assert {*pool.map(lambda _: cached("key", lambda: built), range(32))} == {built}
    assert cached("key", pytest.fail) == built
    [entry] = tmp_path.glob("orchestrator/kernels/*")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("key", lambda: b"again") == b"again"
    os.utime(entry, (0, 0))
    cached("another", bytes)
    assert not entry.exists()
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert cached("key", lambda: b"nowhere to keep it") == b"nowhere to keep it"


EXAMPLE = {path.name: path.read_text() for path in (ROOT / "examples/c_kernel").glob("softmax.*")}
CONFIG = {"workload": "softmax.py", "grid": {"rows": 4, "columns": 33}, "threads": 2}
SOFTMAX = {"runner": "c", "source": "softmax.c"}
ON_TWO_THREADS = """
    #include <omp.h>
    #include "softmax.c"
    void in_parallel(float *x, float *log_sums, int rows, int columns) {
    #pragma omp parallel
        if (omp_get_thread_num() == 1) softmax(x, log_sums, rows, columns);
    }"""


def test_compilers_and_flags_are_arms_and_a_crash_costs_one(tmp_path):
    files = EXAMPLE | {"omp.c": ON_TWO_THREADS}
    files["crash.c"] = "#include <assert.h>\nvoid k(float *x, float *log_sums) { assert(!x); }"
    backends = {
        "plain": SOFTMAX | {"vary": {"compiler": ["g++ -Drestrict=", "no-such-cc"]}},
        "omp": {"runner": "c", "source": "omp.c", "kernel": "in_parallel", "flags": "-O3 -fopenmp"},
        "crash": {"runner": "c", "source": "crash.c"},
    }
    result = run_project(tmp_path, files, backends, {"max_blocks": 1, "retries": 0}, **CONFIG)
    as_cpp, missing, omp, crash = rows_of(result).values()
    assert [(row["status"], row["cause"]) for row in (as_cpp, omp)] == 2 * [("ok", None)]
    assert (missing["status"], "no-such-cc" in missing["cause"]) == ("unsupported", True)
    assert (crash["status"], "Assertion `!x' failed" in crash["excerpt"]) == ("runtime_error", True)
    identity = read_json(tmp_path / "run/manifest.json")["arms"][0]["identity"]
    assert identity["compiler"].startswith("g++")


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"vary": {"flgas": ["-O1"]}}, "Did you mean 'flags'?"),
        ({"flags": "-DNAME='x"}, "No closing quotation"),
        ({"source": "softmax.cc"}, "Did you mean 'softmax.c'?"),
        ({"tolerance": {"x": 2}}, "should be less than 1"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_runs(tmp_path, capsys, own, words):
    project = write_project(tmp_path, EXAMPLE, {"k": SOFTMAX | own}, **CONFIG)
    status, _, err = call_cli(capsys, *project, "dry_run=true")
    assert (status, words in err) == (2, True), err


def test_a_worker_starts_without_the_libraries_that_check_a_config():
    """It starts for every arm in every block."""
    worker = "orchestrator.runners.kernel.worker"
    code = f"import sys, {worker}.__main__, {worker}.c, {worker}.host; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pydantic", "yaml", "pyopencl"}.intersection(imported) == {"numpy"}
