"""What the words of a command line, and the files that they name, are taken for."""

from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from orchestrator.cli import config_limits
from orchestrator.journal.naming import repeating_command
from tests.support import call_cli, read_json, write_sweep

BACKENDS = {"a": {"runner": "command", "argv": "true"}}
ALIASES = "v0: &v0 [1]\n" + "".join(
    f"v{n + 1}: &v{n + 1} [{', '.join([f'*v{n}'] * 9)}]\n" for n in range(9)
)
INTERPOLATIONS = "v0: x\n" + "".join(f"v{n + 1}: {f'${{v{n}}}' * 9}\n" for n in range(9))
CHAIN = "v0: &v0 1\n" + "".join(f"v{n + 1}: &v{n + 1} [*v{n}]\n" for n in range(99))


def own_file(text):
    words = write_sweep(backends=BACKENDS)
    with Path("conf/sweep/mine.yaml").open("a") as file:
        file.write(text)
    return words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: " + "9" * 5000, "hundreds of digits"),
        ("seed: 0x" + "f" * 5000, "hundreds of digits"),
        ("seed: !!int seven", "mine.yaml cannot be read"),
        ("gate: !!bool perhaps", "mine.yaml cannot be read"),
        ("name: !!timestamp soon", "mine.yaml cannot be read"),
        ("grid: &grid {n: *grid}", "*grid names nothing"),
        ("name: " + "[" * 1000 + "]" * 1000, "nested"),
        ('name: "\\ud800"', "half a character"),
        ("defaults: [mine]", "includes itself"),
        ("defaults: [[1]]", "cannot be read"),
        (ALIASES, "aliases repeat"),
        (CHAIN, "nested"),
        (INTERPOLATIONS, "to expand"),
    ],
    ids=lambda text: text[:16],
)
def test_a_file_that_cannot_be_built_is_refused(capsys, monkeypatch, text, message):
    monkeypatch.setattr(config_limits, "_MOST_CPU_S", 0.3)
    status, _, err = call_cli(capsys, *own_file(text), "dry_run=true")
    assert status == 2
    assert message in err


def test_aliases_work_and_a_bad_file_that_is_not_used_does_no_harm(capsys):
    words = own_file("shapes: {x: &x {n: 1}, y: {<<: *x, m: 2}}")
    Path("conf/sweep/other.yaml").write_text(ALIASES)
    assert call_cli(capsys, *words, "dry_run=true")[0] == 0


@pytest.mark.parametrize("start", [["+sweep=gemv"], ["ab", "true"]])
@pytest.mark.parametrize("word", ["seed=" + "9" * 5000, "only=" + "[" * 999 + "]" * 999], ids=len)
def test_the_same_limits_hold_for_a_typed_value(capsys, start, word):
    assert call_cli(capsys, *start, word, "dry_run=true")[0] == 2


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ("sequential", 7)),
        (["plan=random"], ("random", 7)),
        (["plan.max_blocks=3", "plan=bracket"], ("abba", 3)),
        (["plan=own"], ("random", 9)),
    ],
)
def test_a_typed_plan_wins_over_the_file_and_a_typed_key_over_both(capsys, words, expected):
    sweep = write_sweep(plan={"order": "sequential", "max_blocks": 7})
    Path("conf/plan").mkdir()
    own = "# @package _global_\nplan: {order: random, max_blocks: 9, recover: \"a 'b', c\"}"
    Path("conf/plan/own.yaml").write_text(own)
    plan = yaml.safe_load(call_cli(capsys, *sweep, *words, "--cfg", "job")[1])["plan"]
    assert (plan["order"], plan["max_blocks"]) == expected


def test_each_job_of_a_multirun_gets_its_plan(capsys):
    sweep = write_sweep(backends=BACKENDS, plan={"order": "sequential", "max_blocks": 1})
    assert call_cli(capsys, "-m", *sweep, "plan=random,abba", "hydra.sweep.dir=all")[0] == 0
    orders = [read_json(f"all/{job}/manifest.json")["plan"]["order"] for job in (0, 1)]
    assert orders == ["random", "abba"]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--shell", "name=x printenv name"], 2),
        (["--shell", "true", "name='a b' other=1 ./run"], 2),
        (["--shell", "name=x;true"], 2),
        (["name=x printenv name"], 2),
        (["--shell", " name=x printenv name"], 0),
        (["--shell", "+name=x printenv name"], 0),
        (["--shell", "name=my favourite"], 0),
        (["true", "name=smoke test"], 0),
    ],
)
def test_ab_refuses_a_word_that_could_be_a_setting_or_a_command(capsys, words, status):
    found, _, err = call_cli(capsys, "ab", "true", *words, "dry_run=true")
    assert (found, "a setting or a command" in err) == (status, bool(status))


@pytest.mark.parametrize("word", ["seed=1 ./run", "seed=null"])
def test_what_only_looks_like_a_seed_does_not_keep_the_real_one_out(word):
    assert repeating_command(["ab", word], 7)[-1] == "seed=7"


def test_the_version_is_the_packages(capsys):
    assert call_cli(capsys, "--version") == (0, f"orchestrator {version('orchestrator')}\n", "")
