"""`report --baseline`, `--pairs`, `--only` and `--skip`."""

import csv
import random
import re
from pathlib import Path

import pytest

from orchestrator.analysis.question import Question
from orchestrator.analysis.result import Result
from orchestrator.analysis.stored import read_stored
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.runners.outcome import Outcome
from tests.foreign_files import table, write
from tests.support import ROOT, call_cli, read_journal, scripted_run

TIMES = {"a": 1.0, "b": 0.5, "c": 0.25, "d": 2.0}


def run(failing=(), key="n", **plan):
    noise = random.Random(3)

    def script(case, arm):
        if (arm, case[key]) in failing:
            return Outcome(status="hang", cause="stuck")
        return TIMES[arm] * noise.lognormvariate(0, 0.01)

    cases = [{"m": 1, key: n} for n in (1, 2, 3)]
    return scripted_run(script, arms=list(TIMES), cases=cases, plan={"rounds": 2} | plan).result


def asked(capsys, *words, path="run"):
    status, out, errors = call_cli(capsys, "report", path, "--format=json", *words)
    assert (status, errors) == (0, "")
    return Result.model_validate_json(out)


def test_one_arm_against_another_on_some_cases(capsys):
    whole = run()
    words = "--baseline", "b", "--only", "c", "--skip", "n=1"
    result = asked(capsys, *words)
    assert [(r.case["n"], r.baseline, r.arm, r.verdict) for r in result.comparisons] == [
        (2, "b", "c", "faster"),
        (3, "b", "c", "faster"),
    ]
    [overall] = result.overall
    assert overall.low < 2 < overall.high < 2.1
    assert {row.alpha for row in result.comparisons} == {0.05 / 3 / 6}
    assert (overall.alpha, whole.overall[0].alpha) == (0.05 / 6, 0.05 / 3)
    out = " ".join(call_cli(capsys, "report", "run", *words)[1].split())
    assert "Over 2 cases, c is 2.00× as fast as b" in out
    assert "5% chance of a wrong interval is shared among all pairs" in out


@pytest.mark.parametrize("key", ["n", "position"])
def test_a_selection_keeps_the_sweeps_own_rows_and_time(key):
    whole = run({("d", 2), ("b", 3)}, key)
    source = read_stored(Path("run"), Question(only=("a", "b"), skip=(f"{key}=1",)))

    def kept(rows):
        return [row for row in rows if row.arm in "ab" and row.case[key] != 1]

    assert source.result.measurements == kept(whole.measurements)
    assert source.result.comparisons == kept(whole.comparisons)
    assert source.is_finished
    [own] = source.runs
    assert own.tally.spent_s == pytest.approx(sum(job["elapsed_s"] for job in read_journal("run")))
    assert list(own.jobs()) == kept(RunDirectory(Path("run")).read_jobs())


def test_the_sweeps_own_baseline_changes_nothing(capsys):
    whole = run()
    result = asked(capsys, "--baseline=a")
    assert (result.comparisons, result.overall) == (whole.comparisons, whole.overall)


def test_pairs_have_a_row_each_in_json_csv_and_the_table(capsys):
    run({("b", 1)})
    result = asked(capsys, "--pairs")
    assert [row.baseline + row.arm for row in result.overall] == [
        "ab",
        "ac",
        "ad",
        "bc",
        "bd",
        "cd",
    ]
    assert [r.baseline + r.arm for r in result.comparisons[:4]] == ["ab", "ac", "ad", "cd"]
    for row in (row for row in [*result.comparisons, *result.overall] if row.speedup):
        assert row.low < TIMES[row.baseline] / TIMES[row.arm] < row.high
    lines = call_cli(capsys, "report", "run", "--pairs", "--only=n=2", "--format=csv")[1]
    rows = list(csv.DictReader(lines.splitlines()))
    assert [row["baseline"] + row["arm"] for row in rows] == [
        "a",
        "ab",
        "ac",
        "bc",
        "ad",
        "bd",
        "cd",
    ]
    assert "n=2 · against c" in call_cli(capsys, "report", "run", "--pairs", "--format=html")[1]
    out = call_cli(capsys, "report", "run", "--pairs")[1]
    assert "against" in out.splitlines()[1]
    assert re.search(r"Over 3 cases, c is [\d.]+× as fast as a ", out)


def test_a_races_leader_as_the_baseline_has_its_fresh_blocks_and_meets_the_dropped(capsys):
    whole = run(race=True, rounds=1)
    own = next(row for row in whole.comparisons if row.arm == "c")
    against = {row.arm: row for row in asked(capsys, "--baseline=c", "--only=n=1").comparisons}
    assert (against["a"].blocks, 1 / against["a"].speedup) == (
        own.blocks,
        pytest.approx(own.speedup),
    )
    assert "best" not in call_cli(capsys, "report", "run")[1].splitlines()[1]
    assert (against["b"].stop_reason, against["b"].blocks) == ("raced_out", 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--baseline=e"], "'e' is no arm"),
        (["--baseline=[ab]"], "matches 2 arms"),
        (["--only=n=7"], "matches no arm and no case"),
        (["--skip=*"], "no arms"),
    ],
)
def test_a_question_that_names_nothing_exits_2(words, message, capsys):
    run(max_blocks=1)
    status, _, errors = call_cli(capsys, "report", "run", *words)
    assert status == 2
    assert message in errors


@pytest.mark.parametrize("name", ["gemv", "multirun"])
def test_a_stored_run_of_the_first_format_can_be_turned_round(name):
    path = ROOT / "tests/data/format-1" / name
    first = read_stored(path).result.comparisons[0]
    rows = read_stored(path, Question(baseline=first.arm)).result.comparisons
    turned = next(row for row in rows if (row.case, row.arm) == (first.case, first.baseline))
    assert 1 / turned.speedup == pytest.approx(first.speedup)


def test_other_programs_files_are_cut_and_stay_unpaired(capsys):
    for backend, rate in (("x", 100), ("y", 150), ("z", 50)):
        write(f"logs/m__{backend}.log", table({"pp512": rate, "tg128": 10}))
    result = asked(capsys, "--baseline=y", "--skip=x", "--only=test=pp*", path="logs")
    [row] = result.comparisons
    assert (row.baseline, row.arm, row.verdict) == ("y", "z", "unpaired")
    assert row.speedup == pytest.approx(1 / 3)
    assert len(asked(capsys, "--pairs", path="logs").comparisons) == 6
