"""Any server of OpenAI's form: the requests that it gets, and the ways in which it can fail."""

from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.runners.server.process import free_port
from tests.server_support import run_servers, stand_in, started_stand_in
from tests.support import call_cli, processes_with, write_sweep

CHAT = {"chat": {"n_prompt": 20, "n_gen": 4}}
STATUSES = {
    "fine": "ok",
    "uncounted": "ok",
    "unauthorised": "refused",
    "busy": "refused",
    "moved": "refused",
    "broken": "runtime_error",
    "errs": "runtime_error",
    "garbles": "runtime_error",
    "too_long": "out_of_context",
    "full": "out_of_context",
    "trims": "out_of_context",
    "drops": "incomplete",
    "early": "incomplete",
    "endless": "unsupported",
    "whole": "unsupported",
    "caches": "unsupported",
}


@pytest.fixture
def remote():
    with stand_in() as server:
        yield server


def at(server, model="fine", **settings):
    return {"runner": "openai_server", "url": server.url, "model": model, **settings}


def test_each_way_of_failing_has_its_status_and_no_key_is_stored(capsys, remote, plots):
    backends = {fault: at(remote, fault, api_key="correct-horse") for fault in STATUSES}
    backends["absent"] = at(remote) | {"url": f"http://127.0.0.1:{free_port()}"}
    backends["which"] = at(remote, None)
    backends["free"] = at(remote, "early", ignore_eos=False)
    rows, notes = run_servers(capsys, backends, CHAT, reports=True)
    assert all("TTFT ms" in Path(f"run/report.{end}").read_text() for end in ("md", "html"))
    others = {"absent": "refused", "which": "unsupported", "free": "ok"}
    assert {arm: row["status"] for (_, arm), row in rows.items()} == STATUSES | others
    assert rows["chat", "fine"]["case"] == {"test": "pp20+tg4", "concurrency": 1}
    assert "fine, other" in rows["chat", "which"]["cause"]
    assert "cannot be renewed" in notes["not_renewed"]
    assert notes["not_counted"].startswith("uncounted:")
    assert notes["short_replies"].startswith("free:")
    files = [path for path in Path("run").rglob("*") if path.is_file()]
    assert [path for path in files if b"correct-horse" in path.read_bytes()] == []


def test_a_stall_is_a_timeout(capsys, remote):
    rows, _ = run_servers(capsys, {"a": at(remote, "stalls")}, CHAT, plan={"timeout_s": 1})
    assert rows["chat", "a"]["status"] == "timeout"


def test_arms_get_the_same_requests_but_for_the_letters_that_defeat_a_cache(capsys, remote):
    Path("mine.txt").write_text("".join(f"question {number}\n" for number in range(500)))
    shapes = {"mine": {"prompts": "mine.txt", "n_gen": 5, "requests": 2}}
    plan = {"order": "abba", "max_blocks": 2, "rounds": 2}
    run_servers(capsys, {"a": at(remote), "b": at(remote, "other")}, shapes, plan=plan)
    timed = [request for request in remote.requests if request["max_tokens"] == 5]
    asked = [
        [request["prompt"].split("\n")[1] for request in timed if request["model"] == model]
        for model in ("fine", "other")
    ]
    assert asked[0] == asked[1]
    assert (len(asked[0]), len(set(asked[0])) > 12) == (16, True)
    assert len({request["prompt"].split("\n")[0] for request in timed}) == 32


def test_servers_that_are_started_anew_for_each_turn_get_the_same_requests(capsys):
    backends = {
        name: started_stand_in(one_at_a_time=True, env={"RECORD": str(Path(name).absolute())})
        for name in "ab"
    }
    run_servers(capsys, backends, CHAT, plan={"order": "abba", "rounds": 1, "min_time_s": 0})
    a, b = ([p for p in Path(n).read_text().splitlines() if p.startswith("4 ")] for n in "ab")
    assert (a, len(set(a))) == (b, 2)


def test_an_event_with_several_uncounted_tokens_does_not_pass_for_one(capsys, remote):
    rows, _ = run_servers(capsys, {"a": at(remote, "bundles")}, CHAT)
    assert rows["chat", "a"]["value"] == pytest.approx(4 * rows["chat", "a"]["requests_per_sec"])


def test_a_run_resumes_with_its_key_and_its_prompts(capsys, remote, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "correct-horse")
    (prompts := Path("mine.txt")).write_text("Why?")
    backends = {"a": at(remote, api_key="${oc.env:MY_API_KEY}")}
    shapes = {"mine": {"prompts": "mine.txt", "n_gen": 2}}
    run_servers(capsys, backends, shapes, plan={"max_blocks": 2, "rounds": 1})
    journal = Path("run/jobs.jsonl")
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    prompts.write_text("Why not?")
    assert "the hash of its prompts" in call_cli(capsys, "resume", "run")[2]
    prompts.write_text("Why?")
    monkeypatch.delenv("MY_API_KEY")
    assert "Set MY_API_KEY" in call_cli(capsys, "resume", "run")[2]
    monkeypatch.setenv("MY_API_KEY", "correct-horse")
    status, out, _ = call_cli(capsys, "resume", "run")
    assert (status, len(journal.read_text().splitlines()), "TTFT ms" in out) == (0, 2, True)


def test_a_p99_comes_from_all_jobs_once_there_are_enough_requests(capsys, remote):
    shapes = {name: {"n_gen": 1, "requests": count} for name, count in (("few", 49), ("many", 50))}
    backends, grid = {"a": at(remote, ignore_eos=False)}, {"ignore_eos": [True]}
    rows, notes = run_servers(capsys, backends, shapes, plan={"order": "abba"}, grid=grid)
    assert "grid.ignore_eos replaces its own" in notes["no_effect"]
    assert "ttft_p99_seconds" not in rows["few", "a"]
    assert rows["many", "a"]["ttft_p99_seconds"] >= rows["many", "a"]["ttft_seconds"]
    assert "too few requests for a p99" in notes["few_requests"]


def test_a_server_of_ours_that_dies_or_finds_its_port_taken_is_named(capsys, remote):
    backends = {
        "dies": started_stand_in("dies"),
        "taken": started_stand_in(port=remote.server_port),
        "missing": started_stand_in() | {"argv": "no-such-server {port}"},
    }
    rows, _ = run_servers(capsys, backends, CHAT)
    assert {arm: (row["status"], row["cause"][:34]) for (_, arm), row in rows.items()} == {
        "dies": ("runtime_error", "the server died: killed by SIGABRT"),
        "taken": ("load_error", "something already listens on port "),
        "missing": ("load_error", "no executable 'no-such-server' on "),
    }
    assert remote.requests == []


def test_a_server_that_never_gets_ready_is_ended(capsys):
    backends = {"a": started_stand_in(env={"LOADING_S": 60})}
    rows, _ = run_servers(capsys, backends, CHAT, plan={"timeout_s": 0.2})
    assert rows["chat", "a"]["status"] == "timeout"
    assert processes_with("server_support") == []


def test_servers_that_cannot_be_loaded_together_take_turns(capsys):
    backends = dict.fromkeys("ab", started_stand_in(port=free_port()))
    plan = {"metrics": ["tokens_per_sec", "ttft_seconds"]}
    rows, notes = run_servers(capsys, backends, CHAT, plan=plan)
    assert [row["status"] for row in rows.values()] == ["ok", "ok"]
    assert "started anew for its turn" in notes["one_at_a_time"]
    assert [row.metric for row in read_stored(Path("run")).result.comparisons] == plan["metrics"]


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("backends.a.url=localhost", "such as http://127.0.0.1:8000/v1"),
        ("+backends.a.api_key=EMPTY", "6 or more characters"),
        ("+backends.a.api_key='abcdefg '", "no space or line end"),
        ("+vary.api_key=[abcdefg,hijklmn]", "in the arms' names"),
        ("+vary.seqs=[1,2]", "neither a setting nor used as {seqs}"),
        ("+backends.a.extra_body={max_tokens:1}", "max_tokens is set by the runner"),
        ("+grid.threads=[1,2]", "grid.threads: unknown key"),
        ("+shapes.chat.concurency=2", "Did you mean 'concurrency'?"),
        ("+shapes.both={n_gen:1,rate:2,concurrency:2}", "hide an overload"),
        ("+shapes.chat.rate=0.001", "longer than plan.timeout_s"),
        ("+shapes.mine={n_gen:1,prompts:none.txt}", "there is no file none.txt"),
        ("plan.metrics=ttft_p99_seconds", "`requests: 20`"),
        ("plan.metrics=peak_memory_bytes", "does not measure"),
    ],
)
def test_a_bad_config_exits_2(capsys, override, expected):
    backends = {"a": {"runner": "openai_server", "url": "http://127.0.0.1:1/v1"}}
    sweep = write_sweep(backends=backends, shapes=CHAT)
    status, _, err = call_cli(capsys, *sweep, override, "dry_run=true")
    assert (status, expected in " ".join(err.split())) == (2, True), err
