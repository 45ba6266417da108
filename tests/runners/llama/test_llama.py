"""The `llama_bench` runner, on two real builds."""

import json
import os
import shutil
from pathlib import Path

import pytest

from orchestrator.runners.llama.arguments import UnsupportedSettingError, setting_arguments
from orchestrator.runners.llama.build import parse_help
from orchestrator.runners.llama.settings import LlamaSettings
from tests.llama_support import (
    TESTS,
    backend,
    build,
    call_cheaply,
    run_llama,
    tiny_model,
    with_fixed_times,
)
from tests.support import ROOT, by_arm, call_cli, read_journal, read_json, write_script

pytestmark = pytest.mark.usefixtures("model_cache")


def echoed_rows():
    logs = sorted(Path("run/logs").glob("*.stdout.jsonl"))
    return [[json.loads(line) for line in log.read_text().splitlines()] for log in logs]


def test_two_builds_are_told_apart_and_compared(capsys):
    backends = {"new": backend(), "again": backend(), "old": backend(build(5649))}
    status, out, err = run_llama(capsys, backends, shapes=TESTS)
    assert status == 0, err
    assert "tiny (synthetic)" in out

    result = read_json("run/result.json")
    assert {(row["metric"], row["better"], row["status"]) for row in result["measurements"]} == {
        ("tokens_per_sec", "higher", "ok")
    }
    value = {(row["case"]["test"], row["arm"]): row["value"] for row in result["measurements"]}
    assert {test for test, _ in value} == {"pp8", "tg4"}
    for row in result["comparisons"]:
        test = row["case"]["test"]
        assert row["speedup"] == pytest.approx(value[test, row["arm"]] / value[test, "new"])
    new, again, old = (arm["identity"] for arm in read_json("run/manifest.json")["arms"])
    assert new == again != old
    assert new["build_sha256"] != new["binary_sha256"]


def test_the_build_with_more_tokens_a_second_is_the_faster(capsys):
    times = {"old": 3_000_000, "new": 2_000_000}
    backends = {name: backend(with_fixed_times(name, {8: ns})) for name, ns in times.items()}
    run_llama(capsys, backends, plan={"min_blocks": 3, "max_blocks": 3})
    [row] = read_json("run/result.json")["comparisons"]
    assert (row["arm"], row["speedup"], row["verdict"]) == ("new", pytest.approx(1.5), "faster")
    assert by_arm("run")["new"].value == pytest.approx(4000)


@pytest.mark.parametrize("number", [5649, 9222])
def test_every_setting_reaches_the_build(capsys, number):
    settings = {"mmap": False, "n_batch": 64, "n_ubatch": 32, "type_k": "q8_0", "type_v": "q8_0"}
    own = backend(
        build(number), flash_attn="on", n_gpu_layers=0, extra_args="--poll 7 -C 0x3", **settings
    )
    shapes = {"deep": {"n_prompt": 8, "n_gen": 4, "n_depth": 16}}
    status, out, _ = run_llama(
        capsys, {"a": own}, "plan.warmup=1", "+grid.threads=[2]", shapes=shapes
    )
    assert status == 0, out
    [[row]] = echoed_rows()
    expected = {"flash_attn": True, "use_mmap": False, "n_batch": 64, "n_ubatch": 32, "poll": 7}
    assert row.items() >= (expected | {"type_k": "q8_0", "n_threads": 2, "n_depth": 16}).items()
    [job] = read_journal("run")
    assert job["case"] == {"model": "tiny (synthetic)", "test": "pp8+tg4 @ d16", "threads": 2}
    assert job["warmup"] + job["samples"] == pytest.approx(row["samples_ts"], rel=1e-4)
    assert len(job["warmup"]) == 1


def test_what_a_build_lacks_or_ignores_is_unsupported(capsys):
    causes = {
        "no_warmup": (backend(build(5649), extra_args=["--no-warmup"]), "has no --no-warmup"),
        "word": (backend(extra_args="-fa on"), "ignores --flash-attn on"),
        "auto": (backend(flash_attn="auto"), "takes 0|1"),
        "rpc": (backend(rpc="127.0.0.1:9"), "has no --rpc"),
        "gpu": (backend(build(5649), n_gpu_layers=99), "ignores n_gpu_layers"),
        "list": (backend(extra_args="--poll 0,50"), "Use `vary`"),
        "type": (backend(type_k="q9_9"), "refuses a value"),
        "cache": (backend(type_v="q8_0", flash_attn=0), "requires flash_attn"),
        "other": (backend("true"), "no llama-bench"),
    }
    status, _, _ = run_llama(capsys, {name: settings for name, (settings, _) in causes.items()})
    assert status == 1
    for name, row in by_arm("run").items():
        assert (row.status, row.value) == ("unsupported", None), name
        assert causes[name][1] in row.cause


def test_flags_are_spelt_as_each_builds_help_has_them():
    newer = parse_help(
        "  -fa, --flash-attn <on|off|auto>    (default: auto)\n"
        "  -lm, --load-mode <auto|none|mmap|mlock> (default: auto)\n"
    )
    asked = LlamaSettings(flash_attn=1, mmap=False)
    assert setting_arguments(asked, newer) == ["--flash-attn", "on", "--load-mode", "none"]
    older = parse_help(
        "  -fa, --flash-attn <0|1>  (default: 0)\n  -mmp, --mmap <0|1>  (default: 1)"
    )
    assert setting_arguments(asked, older) == ["--flash-attn", "1", "--mmap", "0"]
    with pytest.raises(UnsupportedSettingError, match="--threads"):
        setting_arguments(LlamaSettings(threads=2), older)


def test_one_process_can_run_all_of_a_models_tests(capsys):
    shapes = TESTS | {f"{name}_deep": test | {"n_depth": 16} for name, test in TESTS.items()}
    plan = {"tests_per_process": "all", "max_blocks": 2}
    run_llama(capsys, {"a": backend()}, "+vary.flash_attn=[0,1]", shapes=shapes, plan=plan)
    assert [len(rows) for rows in echoed_rows()] == [4] * 4
    result = read_json("run/result.json")
    tests = ["pp8", "tg4", "pp8 @ d16", "tg4 @ d16"]
    assert [(row["case"]["test"], row["blocks"]) for row in result["comparisons"]] == [
        (test, 2) for test in tests
    ]


def test_no_test_runs_that_was_not_asked_for(capsys):
    shapes = TESTS | {"deep": {"n_prompt": 8, "n_depth": 16}}
    run_llama(capsys, {"a": backend()}, shapes=shapes, plan={"tests_per_process": "all"})
    assert [len(rows) for rows in echoed_rows()] == [2, 1]


def test_the_shipped_sweep_works_as_it_is_and_one_arm_gets_an_interval(capsys, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(build(9222)).parent}:{os.environ['PATH']}")
    quick = ["models=tiny", "only=tg128", "threads=1", "tracking.enabled=false"]
    quick += ["plan.min_blocks=3", "plan.max_blocks=3", "plan.min_time_s=0"]
    status, _, err = call_cheaply(capsys, "+sweep=llama", *quick, "hydra.run.dir=run")
    assert status == 0, err
    row = by_arm("run")["llama"]
    assert row.low < row.value < row.high


def test_without_llama_bench_the_message_says_how_to_get_it(capsys, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    status, out, _ = call_cli(capsys, "+sweep=llama", "tracking.enabled=false")
    assert status == 1
    assert "Install llama.cpp" in out
    assert not Path("cache/orchestrator").exists()


def test_a_changed_ggml_library_is_another_build(capsys):
    for name in ("one", "two"):
        write_script(f"{name}/llama-bench", f'exec {build(9222)} "$@"')
        Path(name, "libggml-cuda.so").write_text(name)
    run_llama(capsys, {name: backend(f"{name}/llama-bench") for name in ("one", "two")})
    one, two = (arm["identity"] for arm in read_json("run/manifest.json")["arms"])
    assert one["binary_sha256"] == two["binary_sha256"]
    assert one["build_sha256"] != two["build_sha256"]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("ssh", 'shift; exec env -i PATH=$INSIDE sh -c "$*"'),
        ("box", 'shift; exec env -i PATH=$INSIDE "$@"'),
    ],
)
def test_binary_env_and_model_apply_inside_the_wrapper(capsys, name, body):
    Path("inside").mkdir()
    shutil.copy(tiny_model(), "inside/it's a model.gguf")
    inside = f"{Path(build(9222)).parent}:/usr/bin:/bin"
    wrapper = write_script(f"bin/{name}", f"INSIDE={inside}; cd {Path('inside').resolve()}\n{body}")
    own = backend("llama-bench", wrapper=[wrapper, "host"], env={"LD_DEBUG": "statistics"})
    backends = {"a": own, "plain": backend()}
    _, out, _ = run_llama(capsys, backends, models={"m": {"path": "it's a model.gguf"}})
    assert [row.status for row in by_arm("run").values()] == ["ok", "load_error"], out
    wrapped, plain = (arm["identity"] for arm in read_json("run/manifest.json")["arms"])
    assert wrapped == plain
    assert "relocations" in next(Path("run/logs").glob("*__a__*.stderr.log")).read_text()


def test_the_shipped_backends_and_the_overnight_example_compose(capsys, monkeypatch):
    files = (ROOT / "conf" / "backends").glob("llama_*.yaml")
    names = [path.stem for path in files if "runner: llama_bench" in path.read_text()]
    every = [f"backends=[{','.join(names)}]", "shapes=[llama_default,llama_long_context]"]
    _, out, _ = call_cli(
        capsys, "+sweep=llama", *every, "models=[llama_1b,llama_7b]", "dry_run=true"
    )
    assert "Cases: 16" in out
    assert "Arms: 6" in out
    Path("a.gguf").touch()
    monkeypatch.setenv("MODELS", str(Path.cwd()))
    example = ["-cd", ROOT / "examples" / "llama_matrix", "+sweep=overnight", "dry_run=true"]
    assert "model=a test=tg128" in call_cli(capsys, *example)[1]


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("+vary.flash_atn=[0,1]", "'flash_attn'"),
        ("+grid.thread=[1,2]", "'threads'"),
        ("+vary.flash_attn=[maybe]", "on, off, auto"),
        ("+shapes.x={n_promt:1}", "'n_prompt'"),
        ("+shapes.x={n_depth:1}", "n_prompt, n_gen or both"),
        ("+backends.llama.extra_args='-p 5'", "`shapes`"),
        ("+backends.c={runner:command,argv:[ls]}", "separate sweeps"),
        ("models=[]", "no cases"),
    ],
)
def test_bad_llama_configs_exit_2(capsys, override, expected):
    status, _, err = call_cli(capsys, "+sweep=llama", override)
    assert status == 2
    assert expected in err


def test_memory_and_cpu_time_are_compared_on_equal_work(capsys):
    backends = {f"u{size}": backend(n_ubatch=size, flash_attn=0) for size in (16, 512)}
    plan = {"metrics": ["peak_memory_bytes", "cpu_seconds"], "min_time_s": 5, "max_blocks": 2}
    status, _, err = run_llama(capsys, backends, plan=plan, shapes={"pp": {"n_prompt": 512}})
    assert status == 0, err
    assert {len(job["samples"]) for job in read_journal("run")} == {2}
    speedups = {
        row["metric"]: row["speedup"] for row in read_json("run/result.json")["comparisons"]
    }
    assert speedups.keys() == {"peak_memory_bytes", "cpu_seconds"}
    assert speedups["peak_memory_bytes"] < 0.95


@pytest.mark.parametrize(
    ("wrapper", "sharing", "cause"),
    [(["env"], "one", "the wrapper's"), ([], "all", "whole process")],
)
def test_memory_that_would_not_be_one_tests_is_refused(capsys, wrapper, sharing, cause):
    plan = {"metrics": ["peak_memory_bytes"], "tests_per_process": sharing}
    status, _, err = run_llama(capsys, {"a": backend(wrapper=wrapper)}, plan=plan)
    assert (status, cause in err) == (2, True)
