"""A faulty kernel costs its own arm, and nothing else."""

import pytest

from orchestrator.runners.kernel.process import WorkerProcess
from tests.runners.kernel.support import call_in
from tests.support import ROOT, read_journal, read_json

GOOD = (ROOT / "kernels" / "gemv_simple.cl").read_text()
START = "float sum = 0;"
STORE = "STORE(sum, batch * n + row, y);"
SOURCES = {
    "saved_on_windows": "\ufeff" + GOOD.replace("\n", "\r\n"),
    "syntax": GOOD.replace(START, "float sum = undeclared_name;"),
    "misnamed": GOOD.replace("void gemv(", "void gemv2("),
    "arguments": GOOD.replace("int n, int k)", "int n, int k, int more)"),
    "short": GOOD.replace("i < (uint)k", "i < (uint)k - 1"),
    "lazy": GOOD.replace(STORE, f"if (row != 7) {STORE}"),
    "crash": GOOD.replace(START, f"{START} *(global volatile int *)(size_t)(k - 56) = 1;"),
    "hang": GOOD.replace(
        START, f"{START} while (*(global volatile const uchar *)weights + k) {{}}"
    ),
}
SMALL = ["shapes=[]", "+shapes.one={n:40,k:64}", "grid.symmetric=true", "cache=warm", "threads=1"]
PLAN = ["plan.max_blocks=2", "plan.rounds=1", "plan.min_time_s=0", "tracking.enabled=false"]


def run_kernels(folder, names, *overrides):
    for name in names:
        (folder / f"{name}.cl").write_bytes(SOURCES[name].encode())
    backends = [f"+backends.{name}={{runner:opencl,source:{name}.cl}}" for name in names]
    return call_in(folder, "+sweep=gemv", *SMALL, *PLAN, *backends, "hydra.run.dir=run", *overrides)


def impatient_with_the_hang(ask):
    """A short `plan.timeout_s` would catch the others too, on a busy machine."""

    def asking(process, request, timeout_s, *more, **options):
        hangs = getattr(getattr(request, "recipe", None), "file_name", None) == "hang.cl"
        return ask(process, request, 1.5 if hangs else timeout_s, *more, **options)

    return asking


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    named = "+backends.misnamed.kernel=gemv"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WorkerProcess, "ask", impatient_with_the_hang(WorkerProcess.ask))
        done = run_kernels(folder, SOURCES, "backends=[numpy_dense]", named)
    assert done.returncode == 0, done.stderr
    rows = {row["arm"]: row for row in read_json(folder / "run/result.json")["measurements"]}
    return done, rows, folder / "run"


@pytest.mark.parametrize(
    ("arm", "status", "cause"),
    [
        ("syntax", "load_error", "undeclared_name"),
        ("misnamed", "load_error", "Did you mean 'gemv2'?"),
        ("arguments", "load_error", "takes int more, which is no input"),
        ("short", "wrong_result", "beyond the tolerance"),
        ("lazy", "wrong_result", "1 are NaN or were never written"),
        ("crash", "runtime_error", "Segmentation fault"),
        ("crash", "runtime_error", "Check global_size"),
        ("hang", "timeout", "plan.timeout_s"),
    ],
)
def test_the_fault_is_named_and_never_timed(faulty, arm, status, cause):
    done, rows, run = faulty
    assert (rows[arm]["status"], rows[arm]["value"]) == (status, None)
    assert cause in rows[arm]["cause"]
    assert cause in done.stdout
    assert all(job["samples"] == [] for job in read_journal(run) if job["arm"] == arm)


def test_the_good_arms_are_still_measured(faulty):
    _, rows, _ = faulty
    assert [rows[arm]["blocks"] for arm in ("numpy_dense", "saved_on_windows")] == [2, 2]


def test_the_compilers_log_is_kept(faulty):
    _, rows, run = faulty
    line = GOOD[: GOOD.index(START)].count("\n") + 1
    assert f"syntax.cl, line {line}:" in rows["syntax"]["cause"]
    assert "undeclared_name" in (run / "logs" / "worker.log").read_text()


def test_nothing_measured_exits_1(tmp_path):
    assert run_kernels(tmp_path, ["syntax"], "backends=[]").returncode == 1
