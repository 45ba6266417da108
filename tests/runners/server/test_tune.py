"""`orchestrator tune` on real builds. A GPU is only ever listed, by a script around one."""

import json
from pathlib import Path

import pytest

from benchmarks.llama_tune import TOKENS, tokens_served
from orchestrator.app.tune import tune_config
from orchestrator.cli.plain_config import default_config, shipped_group
from orchestrator.runners.llama.models import Model, Synthetic
from orchestrator.runners.llama.synthetic import write_once
from orchestrator.runners.server import tuning_space
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.weights import Weights, weights_of
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from orchestrator.spec.tuning import Goal
from tests.llama_support import build, call_cheaply, hashing_once
from tests.support import ROOT, call_cli, read_journal, write_script
from tests.test_docs import shell_examples

pytestmark = pytest.mark.usefixtures("model_cache")
GIB = 2**30


def server(number):
    return str(Path(build(number)).with_name("llama-server"))


def with_a_gpu(number, mebibytes):
    listing = f"echo '  CUDA0: A card ({mebibytes} MiB, {mebibytes} MiB free)'"
    script = f'[ "$1" = --list-devices ] && exec {listing}\nexec {server(number)} "$@"'
    return write_script(f"gpu{number}/llama-server", script)


def sweep_for(test, binaries, **goal):
    origin, model = Origin(launch_dir=Path.cwd()), {"tiny": shipped_group("models")["tiny"]}
    with hashing_once():
        config = tune_config(default_config(), Goal(model, test, binaries, **goal), 60, origin)
    return build_sweep(config, origin)


def values(sweep, key, backend=None):
    return {arm.varied.get(key) for arm in sweep.arms[1:] if backend in (None, arm.backend)}


def test_it_ends_with_a_command_that_was_measured_and_that_serves(capsys):
    words = ["tiny", "--binary", build(9222), "--for", "pp40+tg4", "--max-memory", "1G"]
    words += ["plan.max_blocks=3", "plan.min_blocks=2", "plan.rounds=1", "vary.threads=1"]
    words += ["vary.threads_batch=1", "+backends.defaults.env.A=b", "vary.mmap=on"]
    words += ["hydra.run.dir=run", "tracking.enabled=false"]
    status, out, err = call_cheaply(capsys, "tune", *words, "--format", "json", reports=True)
    assert status == 0, err
    tuning, jobs = json.loads(out)["tuning"], read_journal("run")
    assert (tuning["arm_count"], tuning["beyond_limits"]) == (7, {})
    assert tuning["low"] < tuning["speedup"] < tuning["high"]
    commands = {job["arm"]: job["user_command"] for job in jobs}
    assert commands["defaults"][:3] == ["env", "A=b", server(9222)]
    assert commands["defaults"][5:9] == ["-c", "4096", "-np", "1"]
    assert all("--cache-ram 0" in " ".join(command) for command in commands.values())
    assert "--flash-attn" not in commands["defaults"]
    assert tuning["command"] == commands[tuning["arm"]]
    assert tokens_served(commands[tuning["leader"]]) == TOKENS
    assert " ".join(tuning["command"]) in Path("run/report.md").read_text()
    assert "no_effect" not in {note["kind"] for note in json.loads(out)["notes"]}


def test_when_nothing_fits_there_is_no_command_and_the_status_is_1(capsys):
    words = ["tiny", "--binary", server(5649), "--for", "tg2", "--max-memory", "1M"]
    words += ["plan.max_blocks=8", "plan.rounds=1"]
    words += ["vary.threads=1", "vary.n_ubatch=32", "vary.mmap=on", "vary.flash_attn=off"]
    status, out, _ = call_cheaply(
        capsys, "tune", *words, "tracking.enabled=false", "hydra.run.dir=run"
    )
    assert (status, "llama-server -m" in out) == (1, False)
    assert {job["block"] for job in read_journal("run")} == {0}
    assert "No other setting that was tried works within the limits" in " ".join(out.split())


@pytest.mark.parametrize(
    ("change", "is_tried"),
    [("seed=1", False), ("vary.n_ubatch=32", True), ("backends.tuned.mmap=off", True)],
)
def test_the_defaults_are_no_rival_of_their_own(capsys, change, is_tried):
    words = ["tiny", "--binary", server(5649), "--for", "tg2", change, "dry_run=true"]
    threads = tuning_space._threads(Load(n_gen=2), has_gpu=False)["threads"]
    restated = "tuned:" + f"threads={threads[0]}," * (len(threads) > 1) + "flash_attn=off"
    status, out, err = call_cheaply(capsys, "tune", *words)
    assert (status, "flash_attn=on" in out, restated in out) == (0, True, is_tried), out + err


def test_each_build_starts_from_its_own_defaults_and_nothing_is_lossy():
    sweep = sweep_for("tg8", [server(9222), str(Path(server(5649)).parents[1])])
    firsts = {arm.backend: arm.varied.get("flash_attn") for arm in reversed(sweep.arms)}
    assert firsts["5649"] == "off"
    assert sweep.config.backends["9222"]["exclude"][0]["flash_attn"] == "on"
    assert {key for arm in sweep.arms for key in arm.varied} <= {"threads", "flash_attn"}
    assert {arm.settings.type_k for arm in sweep.arms} == {None}


def test_it_leaves_out_what_cannot_work_or_would_be_the_same():
    text = str(ROOT / "README.md")
    sweep = sweep_for("pp3000", [server(9222)], max_kld=0.01, text=text)
    tried = [arm.varied for arm in sweep.arms[1:]]
    assert values(sweep, "n_ubatch") == {32, 64, 128, 256, 512, 1024, 2048, 4096}
    assert all(own["n_ubatch"] <= own["n_batch"] for own in tried)
    assert {own["flash_attn"] for own in tried if own["type_v"] != "f16"} == {"on"}
    assert len({(own["type_k"], own["type_v"]) for own in tried}) == 4
    assert sweep.plan.limits == {"kl_divergence": 0.01}


def test_on_a_gpu_the_layers_or_the_experts_are_placed(monkeypatch):
    new, old = with_a_gpu(9222, 8192), with_a_gpu(5649, 8192)
    monkeypatch.setattr(tuning_space, "weights_of", lambda _: Weights(39, True, 20 * GIB))
    sweep = sweep_for("tg8", [new, old], max_memory_bytes=7 * GIB)
    assert values(sweep, "n_cpu_moe", "gpu9222_placed") == set(range(19, 40))
    assert values(sweep, "n_gpu_layers", "gpu5649") == set(range(1, 21))  # it has no --n-cpu-moe
    assert sweep.arms[0].settings.extra_args == ("--fit", "on")
    assert all(arm.settings.runs_alone for arm in sweep.arms)
    assert sweep.plan.limits == {"gpu_buffer_bytes": 7 * GIB}

    monkeypatch.setattr(tuning_space, "weights_of", lambda _: Weights(39, False, GIB))
    assert values(sweep_for("tg8", [new]), "n_gpu_layers") == {None}  # all of it fits


def test_a_limit_on_ram_covers_the_buffers_and_tries_what_saves_memory():
    sweep = sweep_for("tg8", [server(5649)], max_memory_bytes=GIB)
    assert sweep.plan.limits == {"peak_memory_bytes": GIB, "buffer_bytes": GIB}
    assert (values(sweep, "mmap"), values(sweep, "n_ubatch")) == ({"on", "off"}, {32, 128, 512})
    assert {arm.settings.extra_args for arm in sweep.arms} == {()}  # it has no --cache-ram


def test_a_build_for_the_cpu_keeps_within_a_limit_on_gpu_memory(capsys):
    words = ["tiny", "--binary", server(9222), "--binary", with_a_gpu(5649, 8192), "--for", "tg2"]
    words += ["--max-memory", "8G", "plan.max_blocks=2", "plan.min_blocks=1", "vary.threads=1"]
    words += ["vary.n_ubatch=32", "vary.mmap=on", "vary.flash_attn=off", "tracking.enabled=false"]
    status, out, err = call_cheaply(capsys, "tune", *words, "--format", "json")
    assert status == 0, err
    tuning = json.loads(out)["tuning"]
    assert (tuning["limits"], tuning["beyond_limits"]) == ({"gpu_buffer_bytes": 8 * GIB}, {})
    assert tuning["command"]


def test_the_environment_cannot_quantise_a_cache_unseen(capsys):
    words = ["tiny", "--binary", server(9222), "--max-kld", "0.01", "--text", __file__]
    status, _, err = call_cheaply(
        capsys, "tune", *words, "+backends.tuned.env.LLAMA_ARG_CACHE_TYPE_K=a"
    )
    assert (status, "Use `type_k`" in " ".join(err.split())) == (2, True), err


def test_the_manuals_commands_compose(capsys):
    commands = [words[1:] for words in shell_examples() if words[:2] == ["orchestrator", "tune"]]
    assert len(commands) >= 2
    for _, _, *words in commands:
        words += ["--binary", server(9222), "dry_run=true"]
        status, out, err = call_cheaply(capsys, "tune", "tiny", *words)
        assert (status, "defaults" in out) == (0, True), err


def test_a_file_tells_its_layers_and_experts():
    shape = Synthetic(**shipped_group("models")["tiny_moe"]["synthetic"])
    path = write_once(shape)
    assert weights_of(Model(path=str(path))) == (shape.layers, True, path.stat().st_size)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tinny"], "tiny"),
        (["missing.gguf"], "neither a file nor"),
        ([__file__], "not a GGUF file"),
        (["."], "+vary.model=."),
        (["tiny", "other"], "one model"),
        (["tiny", "--for", "fast"], "is no test"),
        (["tiny", "--for", "pp8", "--for", "tg8"], "one test"),
        (["tiny", "--max-kld", "0.01"], "go together"),
        (["tiny", "--max-memory", "12"], "such as 800M"),
        (["tiny", "--budget", "nan"], "above 0"),
        (["tiny", "--concurrency", "0"], "concurrency"),
        (["tiny", "--binary", "nowhere/llama-server"], "no executable"),
        (["tiny", "--binary", "/bin/true"], "no llama-server"),
        (["tiny", "--context", "100"], "more than 640 tokens"),
    ],
)
def test_bad_input_is_refused(capsys, words, message):
    status, _, err = call_cli(capsys, "tune", *words)
    assert (status, message in err) == (2, True), err
