"""The mistakes of a first day: each is refused, or explained with what to do next."""

from pathlib import Path

import pytest

from tests.llama_support import backend, run_llama
from tests.support import by_arm, call_cli, read_json, scripted_run, write_script, write_sweep

ONE_BLOCK = ["plan.max_blocks=1", "plan.warmup=0", "tracking.enabled=false", "hydra.run.dir=run"]
SWITCH = """
vary: {state: [%s]}
backends:
  %s: {runner: command, argv: "true", prepare: "echo {state}"}
"""


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["+sweep=mine"], "Run it with -cd conf +sweep=mine"),
        (["+sweep=absent"], "needs -cd DIR"),
        (["conf/sweep/mine.yaml"], "Write -cd conf +sweep=mine"),
        (["mine.yml"], "DIR/sweep/NAME.yaml"),
        (["-cd", "conf", "+sweep=mine", "backends=[a]"], "only=[NAME]"),
        (["+sweep=gemv", "--dry-run"], "Write dry_run=true"),
        (["+sweep=gemv", "--format", "markdown"], "orchestrator report RUN_DIR --format"),
        (["+sweep=llama", "+vary.fa=[0,1]"], "flash_attn"),
        (["-cd", "conf", "+sweep=mine", "+vary.state=[1,2]"], "put the `vary` under that one"),
        (["ab", "a", "b", "c", "--prepare=x", "--prepare=y"], "one for each of the 3"),
        (["ab", "a", "b", "--env=X=1", "--env=X=2"], "--env 'X={x}' 'vary.x="),
    ],
)
def test_a_refusal_says_what_to_do(capsys, words, advice):
    write_sweep(backends={"a": {"runner": "command", "argv": "true"}})
    status, _, err = call_cli(capsys, *words)
    assert (status, advice in err) == (2, True), err


@pytest.mark.parametrize(
    ("values", "name", "word"),
    [("off, on", "a", "off"), ("yes, no", "a", "yes"), ("1, 2", "on", "on"), ('"off"', "a", None)],
)
def test_a_word_that_yaml_turns_into_true_or_false_never_reaches_a_command(
    capsys, values, name, word
):
    words = write_sweep()
    Path("conf/sweep/mine.yaml").write_text(SWITCH % (values, name))
    status, _, err = call_cli(capsys, *words, "dry_run=true")
    assert (status, f'put it in quotes: "{word}"' in err) == ((2, True) if word else (0, False))


def test_on_and_off_stay_words_for_ab(capsys):
    call_cli(capsys, "ab", "--shell", "printf {state}, >>log", "vary.state=[off,on]", *ONE_BLOCK)
    assert Path("log").read_text() == "off,on,on,off,"


def test_each_command_can_have_its_own_prepare(capsys):
    hooks = ["--prepare=printf 1 >>log", "--prepare=printf 2 >>log", "--cleanup=printf . >>log"]
    call_cli(capsys, "ab", "--shell", "printf a >>log", "printf b >>log", *hooks, *ONE_BLOCK)
    assert Path("log").read_text() == "1a.2b.2b.1a."


def test_a_used_directory_is_refused_in_one_line(capsys):
    scripted_run(lambda case, arm: 1.0)
    words = write_sweep(backends={"a": {"runner": "command", "argv": "true"}})
    status, _, err = call_cli(capsys, *words, "hydra.run.dir=run")
    assert (status, err.count("\n"), "already holds a run" in err) == (2, 1, True)


def test_a_label_chooses_an_arm_too(capsys):
    backends = {n: {"runner": "command", "argv": "true", "label": f"My {n}"} for n in "abc"}
    words = [*write_sweep(backends=backends), "baseline=My b", "skip=[My c]", "dry_run=true"]
    assert "Arms: 2\n  A  b (command), baseline" in call_cli(capsys, *words)[1]


def test_a_dry_run_names_a_missing_llama_bench(capsys):
    _, out, _ = call_cli(capsys, "+sweep=llama", "backends.llama.binary=/no/such", "dry_run=true")
    assert "Missing on this host: /no/such" in out


def test_llama_bench_jobs_run_between_prepare_and_cleanup(capsys, model_cache):
    noting = write_script("noting", 'case "$*" in *jsonl*) printf run, >>log;; esac; exec "$@"')
    hooks = {"prepare": "sh -c 'printf on, >>log'", "cleanup": ["sh", "-c", "printf off >>log"]}
    backends = {
        "switched": backend(wrapper=[noting], **hooks),
        "unprepared": backend(prepare="false", cleanup="touch undone"),
        "swallowed": backend(wrapper=["true"]),
        "mistyped": backend(wrapper=["no-such-wrapper"]),
    }
    run_llama(capsys, backends)
    rows = by_arm("run")
    assert (rows["switched"].status, Path("conf/log").read_text()) == ("ok", "on,run,off")
    assert rows["unprepared"].cause == "its prepare command: exit status 1"
    assert Path("conf/undone").exists()
    assert "must run the words after it" in rows["swallowed"].cause
    assert rows["mistyped"].status == "load_error"


@pytest.mark.parametrize(
    ("choice", "columns"),
    [
        ("old=Old", ["Old:n=1", "Old:n=2"]),
        ("Build 2", ["Build 2:n=1", "Build 2:n=2"]),
        ("Build 2:n=2=Mine", ["Mine"]),
        ("new:n=1=Mine", ["Mine"]),
    ],
)
def test_matrix_columns_are_chosen_by_arm_backend_or_label(capsys, choice, columns):
    command = {"runner": "command", "argv": "true {n}"}
    backends = {"old": command, "new": command | {"label": "Build 2"}}
    call_cli(capsys, *write_sweep(backends=backends, vary={"n": [1, 2]}), *ONE_BLOCK)
    assert len(read_json("run/result.json")["measurements"]) == 4
    _, out, _ = call_cli(capsys, "report", "run", "--backend", choice, "--format=csv")
    assert out.splitlines()[0].split(",")[2:-2] == columns


def test_a_matrix_keeps_the_caveats_of_its_sweep(capsys):
    cases = [{"model": "tiny (synthetic)", "test": "pp8"}]
    scripted_run(lambda case, arm: {"a": 2.0, "b": 1.0}[arm], cases=cases, plan={"max_blocks": 1})
    _, out, _ = call_cli(capsys, "report", "run", "--model", "tiny=Tiny", "--format=markdown")
    assert "| Tiny (synthetic) |" in out
    assert "ended undecided. Run it again with more blocks" in out


def test_a_narrow_table_explains_only_its_columns_and_folds_names_between_values(
    capsys, monkeypatch
):
    scripted_run(lambda case, arm: 1.0 + len(arm), arms=("a", "quick:VECTOR=2,GROUP=16"))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "56")
    out = call_cli(capsys, "report", "run")[1]
    assert "\n GROUP=16\n" in out
    assert "interval: where" in out
    assert "blocks" not in out
