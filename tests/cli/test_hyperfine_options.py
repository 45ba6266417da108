"""What hyperfine's users type, beside what hyperfine does with it."""

import csv
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from orchestrator.app.report import read_report
from orchestrator.cli.main import main
from orchestrator.spec.ranges import expand_range
from tests.support import by_arm, call_cli, need_program, processes_with, read_json, write_sweep

HERE = ("tracking.enabled=false", "hydra.run.dir=run")
EXPORTS = [f"--export-{kind}=out.{kind}" for kind in ("json", "csv", "markdown")]


@pytest.fixture(autouse=True)
def _no_reports(monkeypatch):
    monkeypatch.setattr("orchestrator.app.conclude.write_reports", lambda *_: None)


def ab(capsys, *words):
    status, out, err = call_cli(capsys, "ab", *words, *HERE)
    assert status == 0, err
    return out


def hyperfine(*words):
    """Its files are moved to `theirs`."""
    subprocess.run([need_program("hyperfine"), *words], check=True, capture_output=True)
    Path("theirs").mkdir()
    for path in [*Path().glob("out.*"), *Path().glob("log")]:
        path.rename(Path("theirs", path.name))


def log(folder="."):
    return Path(folder, "log").read_text().split()


@pytest.mark.parametrize(
    "words",
    [
        ["-r3", "-w2", "-s", "echo s >>log", "-p", "echo p >>log", "-c", "echo c >>log"],
        ["--runs=2", "--setup", "echo s >>log", "--cleanup", "echo c >>log"],
        ["-M", "2", "-w", "0", "--shell=bash", "-p", "echo ${BASH_VERSION:+bash} >>log"],
    ],
)
def test_a_single_command_and_its_hooks_run_just_as_in_hyperfine(capsys, words):
    hyperfine(*words, "echo x >>log")
    ab(capsys, *words, "echo x >>log")
    assert log() == log("theirs")


@pytest.mark.parametrize(
    "words",
    [
        ["-L", "x", r"a,b c,d\,e,", "printf '<%s>\\n' {x} >>log"],
        ["-P", "n", "0.5", "1.5", "-D", "0.5", "echo a{n} >>log", "echo b{n} >>log"],
        ["-P", "n", "1", "3", "-n", "with {n}", "echo {n} >>log"],
        ["-L", "shell", "sh,bash", "-L", "output", "1,02", "{shell} -c 'echo $0{output}' >>log"],
        ["-i", "echo a >>log; exit 3", "echo `echo b` | cat >>log"],
    ],
)
def test_the_same_executions_are_exported_in_the_same_form(capsys, words):
    hyperfine("--runs=2", *EXPORTS[:2], *words)
    ab(capsys, "--runs=2", *EXPORTS[:2], *words)
    assert Counter(log()) == Counter(log("theirs"))

    def summary(folder):
        results = read_json(Path(folder, "out.json"))["results"]
        fixed = [(r["command"], r.get("parameters"), r["exit_codes"], list(r)) for r in results]
        rows = list(csv.DictReader(Path(folder, "out.csv").read_text().splitlines()))
        return sorted(fixed, key=str), sorted(rows[0]), sorted(row["command"] for row in rows)

    assert summary(".") == summary("theirs")
    results = read_json("out.json")["results"]
    for name in ("out.json", "out.csv"):
        [source] = read_report([Path(name)], print)
        read = {row.arm: row.value for row in source.result.measurements if row.value}
        worked = (r for r in results if name == "out.csv" or not any(r["exit_codes"]))
        assert read == pytest.approx({r["command"].strip(): r["mean"] for r in worked})


def test_the_markdown_has_hyperfines_form_and_the_table_has_the_spread(capsys):
    words = ["-N", "-r3", EXPORTS[0], EXPORTS[2], "sleep 0.001", "-n", "a|b"]
    hyperfine(*words)
    table = ab(capsys, *words)
    texts = (Path(folder, "out.markdown").read_text() for folder in (".", "theirs"))
    ours, theirs = (re.sub(r"\d+\.(\d+)", lambda m: "0" * len(m[1]), text) for text in texts)
    assert ours == theirs
    assert call_cli(capsys, "report", "run", "--export-json=-")[1] == Path("out.json").read_text()
    assert call_cli(capsys, "report", "out.json", "--export-csv=-")[0] == 2
    assert re.search(r"σ +min +max", table)
    [exported], figures = read_json("out.json")["results"], by_arm("run")["a|b"].figures
    for key in ("mean", "stddev", "min", "max"):
        assert figures[f"{key}_seconds"] == pytest.approx(exported[key])


def test_an_arm_is_timed_only_after_its_own_setup(capsys):
    hooks = ["--setup", "echo {v} >state; echo up >>log", "--cleanup", "echo down >>log"]
    ab(capsys, "-r6", "-L", "v", "-O1,-O2", *hooks, "--conclude=true", "grep -qe {v} state")
    assert {row.status for row in by_arm("run").values()} == {"ok"}
    assert log() == ["up", "down"] * (len(log()) // 2)


def test_a_shared_setup_runs_once_a_command_may_build_it_and_may_start_a_server(capsys):
    build = "echo s >>log; printf '#!/bin/sh\\n# %s\\n' $$ >work; chmod +x work; sleep 623.5 &"
    ab(capsys, "-r4", "-s", f"{build} echo $! >pid", "-C", "kill -0 $(cat pid)", "./work", "./work")
    assert {row.status for row in by_arm("run").values()} == {"ok"}
    assert (log(), processes_with("623.5")) == (["s", "s"], [])


def test_a_failed_setup_costs_its_command_alone(capsys):
    ab(capsys, "-r2", "-s", "true", "-s", "false", "true", "true")
    assert [row.cause for row in by_arm("run").values()] == [
        None,
        "its setup command: exit status 1",
    ]


@pytest.mark.parametrize("more", [[], ["--metric=peak_memory_bytes"]])
def test_each_execution_reads_its_input_from_the_start(capsys, more):
    Path("input").write_text("word\n")
    ab(capsys, "-r3", "--input=input", "sh -c 'cat >>log'", *more)
    assert log() == ["word"] * 3


@pytest.mark.parametrize(
    ("option", "worked"),
    [("-i", "ABC"), ("--ignore-failure=2", "AC"), ("--exit-code=1,2", "BC")],
)
def test_exit_codes_that_are_expected_are_timed(capsys, option, worked):
    out = ab(capsys, "-r2", option, "exit 0", "exit 1", "exit 2")
    assert "".join(arm for arm, row in by_arm("run").items() if row.status == "ok") == worked
    assert ("was timed all the same" in out) == (option == "-i")


@pytest.mark.parametrize(("format", "counts"), [("table", (2, 0)), ("json", (0, 2))])
def test_output_is_shown_but_never_inside_a_document(capfd, format, counts):
    words = ["-r2", "--show-output", "-N", "printf <%s> *", "-n", "a", f"--format={format}"]
    assert main(["ab", *words, *HERE]) == 0
    assert tuple(text.count("<*>") for text in capfd.readouterr()) == counts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-r0", "from 1 to"),
        ("-r2 -m2", "exact number"),
        ("-P n 1 x", "should be numbers"),
        ("-P n 3 1", "no values"),
        ("-P n 1 1e9", "over 10,000"),
        ("-P n 0.1 0.5", "need their step"),
        ("-D 2", "which is missing"),
        ("-L n 1 -L n 2", "given once"),
        ("--input absent", "no regular file"),
        ("--exit-code 300", "from 0 to 255"),
        ("--export-json absent/out.json", "cannot be written"),
        ("-N --shell", "Give one"),
        ("grid.n=range(3,1)", "no values"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(capsys, words, message):
    status, _, err = call_cli(capsys, "ab", "touch ran{n}", *words.split(), *HERE)
    assert (status, message in err, list(Path().iterdir())) == (2, True, []), err


def test_a_placeholder_may_have_the_name_of_a_later_setting(capsys):
    ab(capsys, "--shell", "echo {setup} >>log", "vary.setup=[x]", "-r1")
    assert log() == ["x"]


@pytest.mark.parametrize(
    "text",
    [
        "range(3)",
        "range(1,4)",
        "range(5,-1,-2)",
        "range(0,1,0.25)",
        "range(step=3, stop=7, start=1)",
    ],
)
def test_a_range_is_what_it_is_in_hydra(text):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    theirs = list(OverridesParser.create().parse_override(f"n={text}").sweep_iterator())
    assert repr(expand_range(text)) == repr(theirs)


def test_a_range_gives_cases_in_ab_in_a_file_and_on_a_sweeps_command_line(capsys):
    backends = {"a": {"runner": "command", "argv": "echo {n}"}}
    for words in (
        ["ab", "echo {n}", "grid.n=range(1,4)"],
        write_sweep("file", backends=backends, grid={"n": "range(1, 4)"}),
        [*write_sweep(backends=backends), "+grid.n=range(1,4)"],
    ):
        assert "Cases: 3\n  n=1\n  n=2\n  n=3\n" in call_cli(capsys, *words, "dry_run=true")[1]
