"""A real `mlflow server`, started by `orchestrator ui`: as a tracking server, and in a browser."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from orchestrator.analysis.stored import read_stored
from orchestrator.tracking import tracker
from orchestrator.tracking.tracker import Tracker
from tests.mlflow_support import (
    assert_store_matches,
    shared_store,
    small_run,
    stored_runs,
    twice_as_fast,
    unused_port,
    write_here,
)
from tests.support import ORCHESTRATOR, call_cli, need_program, scripted_run, wait_until

MODEL = "<script>document.title='x'</script>|*b*"
PATIENCE_S = 300
PLACES_AND_COLOURS = """points => points.map(point => {
    const box = point.getBoundingClientRect();
    return [Math.round(box.x), Math.round(box.y), point.style.fill];
})"""
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Server:
    def __init__(self, folder):
        self._folder = folder
        self._port = unused_port()
        self.uri = f"http://127.0.0.1:{self._port}"

    def start(self):
        command = [*ORCHESTRATOR, "ui", "--uri", shared_store(), "--port", str(self._port)]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")}
        with (self._folder / "stdout").open("w+") as stdout:
            self.process = subprocess.Popen(
                command, cwd=self._folder, env=environment, stdout=stdout, start_new_session=True
            )
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), urllib.request.urlopen(f"{self.uri}/health"):
                self.start_page = (self._folder / "stdout").read_text().splitlines()[1]
                return
            time.sleep(0.1)
        self.kill()
        pytest.fail("the server did not start")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The newest in the store, so that `ui` opens on its experiment."""

    def script(case, arm):
        outcome = twice_as_fast(case, "a" if arm == "dense" else arm)
        samples = [seconds * case["k"] / 1000 for seconds in outcome.samples]
        return replace(outcome, samples=samples, facts={"flops": 2e3 * case["k"]})

    cases = [{"model": MODEL, "m": 1, "n": 64, "k": k} for k in (1000, 2000, 4000)]
    plan = {"min_blocks": 4, "max_blocks": 4}
    path = tmp_path_factory.mktemp("sweep")
    source = scripted_run(script, path, arms=("dense", "tuned"), cases=cases, plan=plan)
    source.runs[0].directory.write("sources/gemv.cl", "__kernel void gemv() {}")
    write_here(source, shared_store(), "in a browser")
    return source


@pytest.fixture(scope="module")
def shared_server(sweep, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def server(shared_server):
    if shared_server.process.poll() is not None:  # a test has killed it
        shared_server.start()
    return shared_server


@pytest.fixture(scope="module")
def page(shared_server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=need_program("chromium"), args=CHROMIUM_FLAGS
        )
        page = browser.new_page(viewport={"width": 2200, "height": 1200})
        # MLflow's assistant looks for language models on this machine.
        page.route("**/mlflow/assistant/**", lambda route: route.abort())
        page.set_default_timeout(PATIENCE_S * 1000)
        expect.set_options(timeout=PATIENCE_S * 1000)
        yield page
        browser.close()


def test_the_server_listens_on_loopback_alone_with_telemetry_off(server):
    processes = psutil.Process(server.process.pid).children(recursive=True)
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert {p.environ()["MLFLOW_DISABLE_TELEMETRY"] for p in processes} == {"true"}


def test_the_printed_address_shows_each_measurement_with_its_verdict(server, page):
    page.goto(server.start_page)
    expect(page.get_by_role("link", name=f"tuned · {MODEL} 1×64×2000")).to_be_visible()
    verdicts = page.get_by_role("gridcell").filter(has_text="faster")
    expect(verdicts).to_have_count(3)
    cells = page.locator('[role=gridcell][col-id="metrics.`speedup`"]').filter(
        has_text=re.compile(r"\d")
    )
    expect(cells).to_have_count(6)
    assert sorted(round(float(text)) for text in cells.all_inner_texts()) == [1, 1, 1, 2, 2, 2]


def test_the_view_survives_back_and_a_reload(server, page):
    if "searchFilter" not in page.url:  # it takes seconds to load
        page.goto(server.start_page)
    verdicts = page.get_by_role("gridcell").filter(has_text="faster")
    page.get_by_role("link", name=f"tuned · {MODEL} 1×64×2000").click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
    page.go_back()
    expect(verdicts).to_have_count(3)
    page.reload()
    expect(verdicts).to_have_count(3)


def test_the_charts_show_throughput_by_arm_and_latency_against_k(server, page):
    page.goto("about:blank")
    page.goto(f"{server.start_page}&compareRunsMode=CHART")
    cards = page.get_by_test_id("experiment-view-compare-runs-card")
    bars = cards.filter(has_text="gflops").first.locator(".bartext")
    expect(bars).to_have_count(6)
    assert sorted(round(float(text)) for text in bars.all_text_contents()) == [1, 1, 1, 2, 2, 2]

    points = cards.filter(has_text="over k/microseconds").first.locator(".scatterlayer .point")
    drawn = []

    def has_all_points():  # in one call, as the chart is drawn again while its lines arrive
        drawn[:] = points.evaluate_all(PLACES_AND_COLOURS)
        return len({(x, y) for x, y, _ in drawn}) == 6 and len({x for x, _, _ in drawn}) == 3

    wait_until(has_all_points, PATIENCE_S)
    left, middle, right = sorted({x for x, _, _ in drawn})
    assert right - middle == pytest.approx(middle - left, abs=3)  # k doubles, on a log scale
    assert len({colour for _, _, colour in drawn}) == 2


def test_the_sweeps_page_holds_the_verdict_table_with_names_as_text(server, page, sweep):
    [parent], _ = stored_runs(server.uri, sweep.id)
    page.goto(f"{server.uri}/#/experiments/{parent.info.experiment_id}/runs/{parent.info.run_id}")
    table = page.locator("pre", has_text="verdict")
    expect(table).to_contain_text(f"model={MODEL}")
    rows = [line.split() for line in table.text_content().splitlines()]
    assert sum(row[:1] == ["tuned"] and "faster" in row for row in rows) == 3

    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text("jobs.jsonl").first).to_be_visible()
    page.get_by_text("sources", exact=True).first.click()
    page.get_by_text("gemv.cl.txt").click()
    expect(page.get_by_text("__kernel void gemv")).to_be_visible()


@pytest.mark.usefixtures("mlflow_here")
def test_history_reads_what_the_server_keeps(server, capsys):
    source = scripted_run(twice_as_fast, plan={"min_blocks": 2, "max_blocks": 2})
    assert call_cli(capsys, "sync", "run", "--uri", server.uri, "--experiment", "past")[0] == 0
    status, out, _ = call_cli(capsys, "history", server.uri, "--experiment=past", "--format=json")
    values = [series["points"][0]["value"] for series in json.loads(out)["series"]]
    assert (status, values) == (0, pytest.approx([r.value for r in source.result.measurements]))
    assert_store_matches(source, server.uri)


def test_a_server_stopped_mid_sweep_loses_nothing_after_sync(server, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(tracker, "FIRST_UPDATE_S", 0)
    monkeypatch.setattr(tracker, "LARGEST_SHARE", float("inf"))
    warnings, jobs = [], []
    write_here(small_run("other"), shared_store(), "stopped")  # its artifacts then need no server
    tracking = Tracker(server.uri, "stopped", warnings.append)

    def script(case, arm):
        if len(jobs) in (4, 8):  # after the first block, and after the second
            tracking.update(lambda: read_stored(tmp_path / "run"))
        if len(jobs) == 4:
            [parent], children = stored_runs(server.uri, read_stored(tmp_path / "run").id)
            assert [run.info.status for run in (parent, *children)] == ["RUNNING"] * 3
            server.kill()
        jobs.append(arm)
        return twice_as_fast(case, arm)

    source = scripted_run(script, plan={"min_blocks": 3, "max_blocks": 3})
    assert source.is_finished
    tracking.close()
    assert "Connection refused" in warnings[0]
    command = warnings[1].split("`")[1].split()

    assert command[3:5] == ["--uri", server.uri]
    # To the database behind the server, which would take long to start again.
    status, out, _ = call_cli(capsys, *command[1:], "--uri", shared_store())
    assert (status, out) == (0, f"{source.path}: 3 runs updated\n")
    assert_store_matches(source.path, shared_store())
