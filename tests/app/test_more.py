"""`resume --more`, and the commands and settings that a run ends with."""

import csv
import json
import re
import shlex
from pathlib import Path

import yaml

from orchestrator import load_result
from tests.support import call_cli, read_journal, read_json, write_script, write_sweep

# $1 milliseconds, give or take a tenth in a cycle of seven.
NOISY = """n=$(cat count 2>/dev/null || echo 0); echo $((n + 1)) >count
echo "{\\"seconds\\": $(($1 * (970 + n * n % 7 * 20))).0e-6}\""""
QUICK = {"warmup": 0, "samples": 1, "min_time_s": 0}
HERE = "hydra.run.dir=run"


def timed(*words):
    return {"runner": "command", "timing": "reported", "argv": [write_script("t", NOISY), *words]}


def last_command(out):
    program, *words = shlex.split(out.splitlines()[-1])
    assert program == "orchestrator"
    return words


def test_an_undecided_run_prints_the_command_that_decides_it(capsys):
    backends, plan = {"a": timed("100"), "b": timed("106")}, {"min_blocks": 1, "max_blocks": 2}
    out = call_cli(capsys, *write_sweep(backends=backends, plan=QUICK | plan, seed=1), HERE)[1]
    assert re.search(r"undecided \(~\d+ s more\)", out)  # as long as blocks take here
    before = read_journal("run")
    *command, more = last_command(out)
    assert command == ["resume", str(Path("run").resolve()), "--more"]
    assert f"--more {more}" in Path("run/report.md").read_text()

    status, out, _ = call_cli(capsys, "resume", "run", "--more", "300")
    [row] = read_json("run/result.json")["comparisons"]
    assert (status, row["verdict"], row["stop_reason"]) == (0, "slower", "decided")
    assert "--more" not in out
    assert read_journal("run")[: len(before)] == before
    assert "nothing to resume" in call_cli(capsys, "resume", "run")[2]

    call_cli(capsys, "resume", "run", "--more", "0.2")
    assert read_json("run/result.json")["comparisons"][0]["blocks"] > row["blocks"]


def test_a_second_question_gets_the_time_for_its_own_arms_and_cases(capsys):
    backends = {
        a: timed(ms, "{n}") for a, ms in zip("abcd", ("900", "100", "101", "2000"), strict=True)
    }
    config = {"backends": backends, "grid": {"n": [1, 2]}, "plan": QUICK, "seed": 1}
    assert (
        "Comparing b, c and d with a on 2 cases"
        in call_cli(capsys, *write_sweep(**config), HERE)[2]
    )
    count = len(read_journal("run"))
    words = last_command(
        call_cli(capsys, "report", "run", "--baseline=b", "--only=c", "--skip=n=1")[1]
    )
    assert words[4:] == ["--only=b", "--only=c", "--skip=n=1"]
    assert call_cli(capsys, *words[:3], "0.3", *words[4:])[0] == 0
    later = {(job["arm"], job["case"]["n"]) for job in read_journal("run")[count:]}
    assert later == {("a", 2), ("b", 2), ("c", 2)}
    assert {row["stop_reason"] for row in read_json("run/result.json")["comparisons"]} == {
        "decided"
    }


def test_more_is_refused_where_it_cannot_help(capsys):
    backends = {"a": timed("1"), "b": timed("1")}
    out = call_cli(capsys, *write_sweep(backends=backends, plan=QUICK | {"max_blocks": 2}), HERE)[1]
    assert "--more" not in out
    for word, message in (
        ("--more=5", "fixed number of blocks"),
        ("--more=nan", "a number of seconds above 0"),
        ("--only=a", "--more, which is missing"),
    ):
        status, _, errors = call_cli(capsys, "resume", "run", word)
        assert status == 2
        assert message in errors


def test_a_sweep_over_vary_ends_with_settings_that_run_its_winner(capsys):
    backend = timed("{ms}") | {"label": "tile {ms}"}
    vary = {"ms": [400, 100], "mode": ["a b,'c'"]}
    backend["env"] = {"MODE": "{mode}"}
    sweep = write_sweep(backends={"t": backend}, vary=vary, plan=QUICK, seed=1)
    lines = call_cli(capsys, *sweep, HERE)[1].splitlines()
    at = lines.index("To run tile 100:mode=a b,'c' alone, add these overrides:")
    best = {"ms": 100, "mode": "a b,'c'"}
    assert yaml.safe_load("\n".join(lines[at + 3 :])) == {"backends": {"t": {"variables": best}}}
    call_cli(capsys, *sweep, *shlex.split(lines[at + 1]), "hydra.run.dir=alone")
    assert [row["varied"] for row in read_json("alone/result.json")["measurements"]] == [best]

    rows = csv.DictReader(call_cli(capsys, "report", "run", "--format=csv")[1].splitlines())
    assert [(row["ms"], row["is_best"]) for row in rows] == [("400", "false"), ("100", "true")]
    assert list(load_result("run")["ms"]) == [400, 100]


def test_a_question_spans_the_jobs_of_a_multirun(capsys):
    backends = {"a": timed("400", "{n}"), "b": timed("200", "{n}"), "c": timed("100", "{n}")}
    sweep = write_sweep(backends=backends, grid={"n": [1, 2]}, plan=QUICK | {"max_blocks": 6})
    call_cli(capsys, "-m", *sweep, "shard.count=2", "shard.index=0,1", "hydra.sweep.dir=run")
    question = "--baseline=b", "--only=c", "--only=n=2", "--format=json"
    _, out, errors = call_cli(capsys, "report", "run", *question)
    [row] = json.loads(out)["comparisons"]
    assert (row["case"], row["baseline"], row["arm"], errors) == ({"n": 2}, "b", "c", "")
    assert "failed" not in str(json.loads(out)["notes"])


def test_the_winners_overrides_work_beside_skip(capsys):
    vary, skip = {"ms": [400, 100, 50]}, ["ms=50"]
    sweep = write_sweep(backends={"t": timed("{ms}")}, vary=vary, skip=skip, plan=QUICK)
    lines = call_cli(capsys, *sweep, HERE)[1].splitlines()
    overrides = lines[lines.index("To run t:ms=100 alone, add these overrides:") + 1]
    call_cli(capsys, *sweep, *shlex.split(overrides), "hydra.run.dir=alone")
    assert [row["arm"] for row in read_json("alone/result.json")["measurements"]] == ["t:ms=100"]


def test_a_tie_for_best_prints_the_question_that_follows(capsys):
    backends = {"a": timed("900"), "b": timed("100"), "c": timed("100")}
    out = call_cli(capsys, *write_sweep(backends=backends, plan=QUICK, seed=1), HERE)[1]
    rows = json.loads(call_cli(capsys, *last_command(out), "--format=json")[1])["comparisons"]
    assert [{row["baseline"], row["arm"]} for row in rows] == [{"b", "c"}]

    journal = Path("run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:6]))
    status, _, errors = call_cli(capsys, "resume", "run", "--more=1", "--only=b")
    assert (status, "need a finished run" in errors) == (2, True)
