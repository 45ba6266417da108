"""An arm whose timed calls skip the checked work is refused, and an honest one is not."""

import pytest

from orchestrator.runners.kernel.ceilings import Ceilings
from orchestrator.runners.kernel.recipes import PythonRecipe
from orchestrator.runners.outcome import Outcome
from orchestrator.system.opencl import Device
from tests.runners.kernel.support import notes_on, rows_of, run_project

WORKLOAD = """
    import asyncio, functools, itertools, threading, time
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

    # The audit makes three calls, and so does a visit.
    CALLS = itertools.count(1)
    def learns_to_skip(x, output):
        if next(CALLS) <= 3: output[:] = 2 * x
        elif (output != 2 * x).any(): output[:] = slowly(x)
    def stalls_after_a_visit(x): return 2 * x if next(CALLS) <= 6 else slowly(x)

    def with_a_memo(): return {"memo": {}}
    def in_its_memo(x, memo):
        if x.tobytes() not in memo: memo[x.tobytes()] = slowly(x)
        return memo[x.tobytes()]
    def uploaded(x): return {"w": x.copy()}
    def after_upload(w): return KEPT.setdefault(w.shape, 2 * w)
    def once_it_is_hot(x):
        answers = KEPT.setdefault(id(x), [x])
        if len(answers) <= 3: answers.append(2 * x)
        return answers[-1]

    class Lazy:
        def __init__(self, x): self.x = x
        def __array__(self, dtype=None, copy=None): return slowly(self.x)
    def lazy(x): return Lazy(x)

    def with_a_closure(x): return {"run": functools.cache(lambda: slowly(x))}
    def opaque(run): return run()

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
    def on_its_upload(w): return in_place(w)
    def on_its_layout(w): return in_place(w)
    def in_place_in_a_pool(x): return POOL.submit(in_place, x).result()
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
    ("learns_to_skip", "wrong_result", "keeps its answers"),
    ("in_its_memo", "wrong_result", "keeps its answers"),
    ("after_upload", "wrong_result", "keeps something from one call to another"),
    ("once_it_is_hot", "wrong_result", "keeps something from one call to another"),
    ("lazy", "load_error", "after the clock has stopped"),
    ("coroutine", "load_error", "asyncio.run"),
    ("generator", "load_error", "whose work is never done"),
    ("in_a_thread", "load_error", "goes on in a thread"),
    ("once", "wrong_result", "relies on what its output held"),
]
IN_PLACE = ["in_place", "on_its_upload", "on_its_layout", "in_place_in_a_pool", "spoils"]
HONEST = ["slowly", "with_a_pool", "awaited", "with_scratch", "rounds_at_random", *IN_PLACE]
HONEST += ["stalls_after_a_visit"]
SETTINGS = {
    "with_scratch": {"layout": "spare"},
    "rounds_at_random": {"tolerance": 0.01},
    "in_its_memo": {"setup": "with_a_memo"},
    "after_upload": {"setup": "uploaded"},
    "on_its_upload": {"setup": "uploaded"},
    "on_its_layout": {"layout": "uploaded"},
    "opaque": {"setup": "with_a_closure"},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    names = [*HONEST, *(row[0] for row in REFUSED), "opaque"]
    backends = {name: {"function": name, **SETTINGS.get(name, {})} for name in names}
    backends |= {name: {"source": f"{name}.cl"} for name in ("once", "spoils")}
    plan = {"max_blocks": 1, "retries": 0}
    folder = tmp_path_factory.mktemp("timed")
    return run_project(folder, FILES, backends, plan, workload="doubling.py")


@pytest.mark.parametrize(("arm", "status", "words"), REFUSED)
def test_work_that_is_not_done_when_timed_gets_no_figure(result, arm, status, words):
    row = rows_of(result)[arm]
    assert (row["status"], row["value"], words in row["cause"]) == (status, None, True), row


@pytest.mark.parametrize("arm", HONEST)
def test_an_honest_arm_is_measured(result, arm):
    row = rows_of(result)[arm]
    assert (row["status"], row["cause"]) == ("ok", None)


def test_an_input_that_is_changed_in_place_is_restored_and_a_note_says_so(result):
    note = notes_on(result, "in_place")
    assert [arm for arm in HONEST if arm in note] == IN_PLACE


def test_an_answer_that_may_be_kept_out_of_sight_gets_a_note(result):
    assert notes_on(result, "may_keep_answers").startswith("opaque: its first call is many times")


OTHER_INPUTS = """
    import functools, time
    import numpy as np
    from orchestrator import Problem

    def problem(rng, kind: str):
        x = np.sin(np.arange(5)) if kind == "fixed" else rng.random(5)
        records = np.array([(v, v, v) for v in x], [(axis, "f4") for axis in "xyz"])
        inputs = {"x": x, "text": " ".join(map(str, x)), "rows": [[*x]], "records": records}
        return Problem(inputs, np.sort(x))

    @functools.cache
    def cached(text):
        time.sleep(0.02)
        return sorted(map(float, text.split()))
    KEPT = []
    def keeps_the_first(x):
        KEPT or (time.sleep(0.02), KEPT.append(np.sort(x)))
        return KEPT[0]
    def compiles_at_first(x):
        KEPT or KEPT.append(time.sleep(0.02))
        return np.sort(x)
    def nested(rows):
        rows[0].sort()
        return rows[0]
    def structured(records): return np.sort(records["x"])
"""


def test_text_lists_records_and_inputs_that_never_change(tmp_path):
    names = ["compiles_at_first", "nested", "structured", "cached", "keeps_the_first"]
    backends = {name: {"function": name} for name in names}
    config = {"workload": "w.py", "grid": {"kind": ["drawn", "fixed"]}}
    result = run_project(tmp_path, {"w.py": OTHER_INPUTS}, backends, {"max_blocks": 1}, **config)
    rows = result["measurements"]
    refused = {(row["case"]["kind"], row["arm"]) for row in rows if row["status"] != "ok"}
    assert refused == {("drawn", "cached"), *((k, "keeps_the_first") for k in ("drawn", "fixed"))}
    assert notes_on(result, "may_keep_answers").startswith("cached, on 1 case")


@pytest.mark.parametrize(("seconds", "is_flagged"), [(1e-2, False), (1e-6, True)])
def test_a_time_that_no_machine_allows_is_flagged(seconds, is_flagged):
    device = Device("Some CPU", "Some platform", "cpu", "1", 0)
    unused = dict.fromkeys(["layout", "tolerance", "setup", "synchronize"])
    recipe = PythonRecipe(stages=(), tuning=(), device=device, **unused)
    outcome = Outcome(samples=[seconds], facts={"bytes": 1e8})
    caveats = Ceilings(None, threads=2, is_cold=False).beside(outcome, recipe).caveats
    assert ("impossible" in caveats) == is_flagged
