"""An arm whose timed calls skip the checked work is refused, and an honest one is not."""

import pytest

from orchestrator.runners.kernel.ceilings import Ceilings
from orchestrator.runners.kernel.recipes import PythonRecipe
from orchestrator.runners.outcome import Outcome
from orchestrator.system.opencl import Device
from tests.runners.kernel.support import notes_on, rows_of, run_project

WORKLOAD = """
    import asyncio, itertools, threading, time
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    from orchestrator import Layout, Problem

    def problem(rng):
        x = rng.uniform(1, 2, 256).astype(np.float32)
        return Problem({"x": x}, 2 * x.astype(np.float64))

    def slowly(x):
        time.sleep(0.02)
        return 2 * x

    def half_written(x):
        y = np.empty_like(x)
        y[:128] = 2 * x[:128]
        return y

    KEPT = {}
    def by_shape(x): return KEPT.setdefault(x.shape, 2 * x)
    def by_address(x): return KEPT.setdefault(x.ctypes.data, 2 * x)
    def by_content(x):
        if x.tobytes() not in KEPT: KEPT[x.tobytes()] = slowly(x)
        return KEPT[x.tobytes()]

    def tires(x, output):
        KEPT[x.ctypes.data] = calls = KEPT.get(x.ctypes.data, 0) + 1
        if calls < 7: output[:] = 2 * x

    async def coroutine(x): return 2 * x
    def generator(x): yield 2 * x
    def in_a_thread(x, output):
        output[:] = 2 * x
        threading.Thread(target=time.sleep, args=[5], daemon=True).start()

    POOL = ThreadPoolExecutor(2)
    def with_a_pool(x): return POOL.submit(np.multiply, x, 2).result()
    def awaited(x): return asyncio.run(coroutine(x))
    def in_place(x):
        x *= 2
        return x
    def spare(x): return Layout(scratch={"spare": np.zeros_like(x)})
    def with_scratch(x, spare):
        spare[:] = x
        spare += x
        return spare
    def rounds_at_random(x): return 2 * x + np.random.default_rng().uniform(-1e-3, 1e-3, x.shape)
"""
KERNEL = """
    kernel void k(global float *x, global float *y) {
        const int i = get_global_id(0);
        %s
        y[i] = 2 * x[i];
        %s
    }"""
FILES = {
    "doubling.py": WORKLOAD,
    "once.cl": KERNEL % ("if (y[i] >= 2 && y[i] <= 4) return;", ""),
    "spoils.cl": KERNEL % ("", "x[i] = 0;"),
}
REFUSED = [
    ("half_written", "wrong_result", "beyond the tolerance"),
    ("by_shape", "wrong_result", "keeps something from one call to another"),
    ("by_address", "wrong_result", "keeps something from one call to another"),
    ("by_content", "wrong_result", "keeps its answers"),
    ("tires", "wrong_result", "never written"),
    ("coroutine", "load_error", "asyncio.run"),
    ("generator", "load_error", "whose work is never done"),
    ("in_a_thread", "load_error", "goes on in a thread"),
    ("once", "wrong_result", "relies on what its output held"),
]
HONEST = ["slowly", "with_a_pool", "awaited", "in_place", "with_scratch", "rounds_at_random"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    backends = {name: {"function": name} for name in [*HONEST, *(row[0] for row in REFUSED)]}
    backends["with_scratch"]["layout"] = "spare"
    backends["rounds_at_random"]["tolerance"] = 0.01
    backends |= {name: {"source": f"{name}.cl"} for name in ("once", "spoils")}
    plan = {"max_blocks": 1, "retries": 0}
    folder = tmp_path_factory.mktemp("timed")
    return run_project(folder, FILES, backends, plan, workload="doubling.py")


@pytest.mark.parametrize(("arm", "status", "words"), REFUSED)
def test_work_that_is_not_done_when_timed_gets_no_figure(result, arm, status, words):
    row = rows_of(result)[arm]
    assert (row["status"], row["value"], words in row["cause"]) == (status, None, True), row


@pytest.mark.parametrize("arm", [*HONEST, "spoils"])
def test_an_honest_arm_is_measured(result, arm):
    row = rows_of(result)[arm]
    assert (row["status"], row["cause"]) == ("ok", None)


def test_an_input_that_is_changed_in_place_is_restored_and_a_note_says_so(result):
    note = notes_on(result, "in_place")
    assert [arm for arm in [*HONEST, "spoils"] if arm in note] == ["in_place", "spoils"]


@pytest.mark.parametrize(("seconds", "is_flagged"), [(1e-2, False), (1e-6, True)])
def test_a_time_that_no_machine_allows_is_flagged(seconds, is_flagged):
    device = Device("Some CPU", "Some platform", "cpu", "1", 0)
    unused = dict.fromkeys(["layout", "tolerance", "setup", "synchronize"])
    recipe = PythonRecipe(stages=(), tuning=(), device=device, **unused)
    outcome = Outcome(samples=[seconds], facts={"bytes": 1e8})
    caveats = Ceilings(None, threads=2, is_cold=False).beside(outcome, recipe).caveats
    assert ("impossible" in caveats) == is_flagged
