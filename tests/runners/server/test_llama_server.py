"""Real builds of llama-server, an old one and a new one."""

import time
from pathlib import Path

import psutil
import pytest

from orchestrator.runners.server import process, runner
from orchestrator.runners.server.process import free_port
from orchestrator.system import usage
from tests.llama_support import QUICK
from tests.server_support import run_servers, server
from tests.support import (
    processes_with,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)

pytestmark = pytest.mark.usefixtures("model_cache")
CHAT = {"chat": {"n_prompt": 24, "n_gen": 8}}


def both(**settings):
    return {"old": server(5649, **settings), "new": server(9222, **settings)}


def commands(arm):
    return [path.read_text() for path in sorted(Path("run/logs").glob(f"*{arm}__*.command.txt"))]


def test_every_kind_of_load_is_measured_on_both_builds(capsys, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_N_PREDICT", "2")
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    shapes = {
        "prompt": {"n_prompt": 40},
        "users": {"n_prompt": 16, "n_gen": 32, "concurrency": 4},
        "deep": {"n_prompt": 8, "n_gen": 4, "n_depth": 300, "concurrency": 2},
        "poisson": {"n_gen": 4, "rate": 200, "requests": 6},
    }
    settings = {"flash_attn": "on", "mmap": "off", "type_v": "q8_0", "n_gpu_layers": 0}
    rows, notes = run_servers(capsys, both(**settings), shapes)
    assert {key: (row["status"], row.get("cause")) for key, row in rows.items()} == dict.fromkeys(
        rows, ("ok", None)
    )
    for arm in ("old", "new"):
        users, prompt = rows["users", arm], rows["prompt", arm]
        assert users["value"] == pytest.approx(32 * users["requests_per_sec"])
        assert users["itl_seconds"] <= users["itl_p99_seconds"]
        assert "ttft_p99_seconds" not in users
        assert users["server_tokens_per_sec"] > 0
        assert users["peak_memory_bytes"] > users["buffer_bytes"] > users["kv_buffer_bytes"] > 0
        assert (users["device"], users["load_seconds"] > 0) == ("CPU", True)
        assert prompt["value"] < prompt["server_prompt_tokens_per_sec"]
        assert "itl_seconds" not in prompt
    of_a_busy_machine = {"bursts", "undecided", "late_requests", "busy_client"}
    assert notes.keys() - of_a_busy_machine == {"few_requests", "fixed_rate"}
    assert all("--flash-attn --no-mmap" in line for line in commands("old"))
    assert all("--flash-attn on --no-mmap" in line for line in commands("new"))
    assert any("-c 1024 -np 4" in line for line in commands("new"))
    assert processes_with("llama-server") == []


def test_a_log_that_lags_behind_its_server_is_waited_for(capsys, monkeypatch):
    monkeypatch.setattr(process, "_LONGEST_LOG_LAG_S", 60)
    hold = "{ sed '/model loaded/q' >held; sleep 0.5; cat held -; }"
    real = server()["binary"]
    script = f'[ "$1" = --help ] && exec {real} --help\n{real} "$@" 2>&1 | {hold}'
    rows, _ = run_servers(capsys, {"a": server(binary=write_script("bin/late", script))}, CHAT)
    assert (rows["chat", "a"]["device"], "buffer_bytes" in rows["chat", "a"]) == ("CPU", True)


def test_the_prompt_cache_counts_only_when_asked_for(capsys):
    Path("mine.txt").write_text("one prompt that is sent again and again\n")
    shapes = {"mine": {"prompts": "mine.txt", "n_gen": 2, "requests": 2}}
    rows, notes = run_servers(capsys, both(), shapes, vary={"cache_prompt": [False, True]})
    for build in ("old", "new"):
        assert rows["mine", f"{build}:cache_prompt=false"]["status"] == "ok"
        assert rows["mine", f"{build}:cache_prompt=true"]["prompt_cached_pct"] > 90
    assert "cache_prompt=false" not in notes["prompt_cache"]


def test_a_draft_model_gives_an_acceptance_rate_and_a_warning(capsys):
    backends = both(draft_model="tiny", draft_max=4, draft_p_min=0)
    backends["plain"] = server(draft_model="tiny", draft_max=0)
    rows, notes = run_servers(capsys, backends, {"chat": {"n_prompt": 8, "n_gen": 16}})
    assert all(0 < rows["chat", arm]["draft_accepted_pct"] <= 100 for arm in ("old", "new"))
    assert "draft_accepted_pct" not in rows["chat", "plain"]
    assert notes["random_drafts"].count("say nothing about speculative decoding") == 1
    assert "plain" not in notes["random_drafts"]


def test_models_as_arms_get_their_memory_energy_and_divergence(capsys, monkeypatch):
    def read_ten_watts(_, seen, pids):
        seen.readings.append((now := time.monotonic(), {"cpu": 10 * now}))

    monkeypatch.setattr(usage.EnergyMeters, "read", lambda _: {"cpu": 0})
    monkeypatch.setattr(usage.Sensors, "_read", read_ten_watts)
    Path("text.txt").write_text("Many hands make light work.\n" * 40)
    config = {
        "defaults": [{"override /models": ["tiny", "tiny_moe"]}],
        "models": {},
        "vary": {"model": ["tiny", "tiny_moe"]},
        "quality": {"text": "text.txt", "context": 256, "chunks": 1},
    }
    shapes = {"chat": {"n_prompt": 200, "n_gen": 4}}
    rows, _ = run_servers(capsys, {"a": server(chat=True)}, shapes, **config)
    dense, experts = rows["chat", "a:model=tiny"], rows["chat", "a:model=tiny_moe"]
    assert "model" not in dense["case"]
    assert experts["model_buffer_bytes"] > 2 * dense["model_buffer_bytes"]
    assert experts["kl_divergence"] > dense["kl_divergence"] == 0
    assert dense["joules_per_token"] == pytest.approx(10 / dense["value"], rel=1e-3)


def test_servers_take_turns_where_memory_would_run_short(capsys, monkeypatch):
    monkeypatch.setattr(runner, "available_bytes", lambda: 2**20)
    rows, notes = run_servers(capsys, {"a": server(), "b": server()}, CHAT)
    assert [row["status"] for row in rows.values()] == ["ok", "ok"]
    assert "could not stay loaded together" in notes["one_at_a_time"]


def test_each_way_of_failing_has_its_status(capsys):
    backends = {
        **{name: each | {"n_ctx": 256} for name, each in both().items()},
        "auto": server(5649, flash_attn="auto"),
        "value": server(type_k="q9_9"),
        "combination": server(type_v="q8_0", flash_attn="off"),
        "gpu": server(n_gpu_layers=99),
        "bench": server() | {"binary": server()["binary"].replace("-server", "-bench")},
    }
    shapes = {"reply": {"n_prompt": 250, "n_gen": 16}}
    rows, _ = run_servers(capsys, backends, shapes)
    assert {arm: row["status"] for (_, arm), row in rows.items()} == {
        "old": "out_of_context",
        "new": "out_of_context",
        "auto": "unsupported",
        "value": "unsupported",
        "combination": "unsupported",
        "gpu": "cpu_fallback",
        "bench": "unsupported",
    }


def test_it_can_be_started_as_any_openai_server_and_its_key_is_not_stored(capsys):
    key = "correct-horse-battery"
    argv = f"{server()['binary']} -m {{model}} --port {{port}} -t 1 -c 512 -np {{slots}}"
    openai = {"runner": "openai_server", "url": "http://127.0.0.1:{port}/v1", "api_key": key}
    backends = {
        "own": server(),
        "any": openai | {"argv": f"{argv} --api-key {key}", "vary": {"slots": [1]}},
        "locked": openai | {"argv": f"{argv} --api-key another-key", "variables": {"slots": 1}},
    }
    rows, notes = run_servers(capsys, backends, {"chat": CHAT["chat"] | {"requests": 3}})
    assert [row["status"] for row in rows.values()] == ["refused", "ok", "ok"]
    assert "cache_not_shown" not in notes
    files = [path for path in Path("run").rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []


def test_hooks_surround_a_server_that_is_alone(capsys):
    def logged(word):
        return ["sh", "-c", f"echo {word} >> {Path.cwd()}/order"]

    backends = {n: server(prepare=logged(f"+{n}"), cleanup=logged(f"-{n}")) for n in "ab"}
    backends["b"]["wrapper"] = ["nice"]
    rows, _ = run_servers(capsys, backends, CHAT, plan={"order": "abba"})
    assert [row["status"] for row in rows.values()] == ["ok", "ok"]
    assert Path("order").read_text().split() == ["+a", "-a", "+b", "-b", "+a", "-a"]


def test_an_idle_server_is_stopped_and_none_outlives_kill_9():
    defaults, plan = [{"override /models": ["tiny"]}], QUICK | {"cooldown_s": 300}
    backends = {"a": server(), "b": server()}
    sweep = write_sweep(backends=backends, shapes=CHAT, plan=plan, defaults=defaults)

    def states():
        return [each.status() for each in processes_with("--port")]

    with start_cli(*sweep, "hydra.run.dir=run") as running:
        wait_until(lambda: len(found := states()) == 2 and psutil.STATUS_STOPPED in found)
        running.kill()
    wait_until(lambda: not processes_with("llama-server"))
