"""A gate or a check passes only on evidence, and a late kill loses nothing."""

import itertools
from pathlib import Path

import pytest

from orchestrator.app.ending import ending_of
from orchestrator.runners.outcome import Outcome
from orchestrator.tracking.tracker import Tracker
from tests.mlflow_support import assert_store_matches
from tests.support import call_cli, scripted_run, scripted_sweep, write_script, write_sweep

UNSUPPORTED = Outcome("unsupported", "no device", permanent=True)
CRASH = Outcome("runtime_error", "killed by signal 11")
ONCE = ["plan.max_blocks=1", "hydra.run.dir=run"]


def playing(a=(1.0,), b=(1.0,), c=(1.0,)):
    turns = {"a": itertools.cycle(a), "b": itertools.cycle(b), "c": itertools.cycle(c)}
    return lambda case, arm: next(turns[arm])


FLAKY = [1.0] * 4 + [CRASH]
STARVED = {"cases": [{"size": 1}, {"size": 2}], "plan": {"budget_s": 1e-9}}


@pytest.mark.parametrize(
    ("script", "sweep", "gate", "check"),
    [
        ({}, {}, None, None),
        ({}, {"arms": ["a"]}, "Nothing was compared", None),
        ({"b": [UNSUPPORTED]}, {}, "no device", None),
        ({"a": [UNSUPPORTED], "b": [UNSUPPORTED]}, {}, "no device", "No arm could run"),
        ({"a": [CRASH]}, {"arms": ["a", "b", "c"]}, "a on size=1 failed", "1 of 3"),
        ({"a": FLAKY}, {}, "worked when retried", "worked when retried"),
        ({"b": FLAKY}, {}, "worked when retried", "worked when retried"),
        ({}, STARVED, "plan.budget_s ran out", "2 of 4"),
    ],
)
def test_what_fails_a_gate_and_a_check(script, sweep, gate, check):
    source = scripted_run(playing(**script), **sweep)
    for key, reason in (("gate", gate), ("check", check)):
        ending = ending_of(source, scripted_sweep(**{key: True}).config)
        assert ending.status == (3 if reason else 0)
        assert (reason or "") in " ".join(ending.gate_failures + ending.check_failures)


@pytest.mark.parametrize(("factor", "status", "undecided"), [(1.1, 0, 1), (3, 3, 0)])
def test_a_gate_warns_of_an_undecided_loss_and_fails_a_gross_one(factor, status, undecided):
    noisy = [factor * swing for swing in (0.2, 0.2, 5, 5)]
    source = scripted_run(playing(b=noisy), plan={"min_blocks": 6, "max_blocks": 6})
    [row] = source.result.comparisons
    assert (row.verdict, row.low is None) == ("undecided", False)
    ending = ending_of(source, scripted_sweep(gate=True).config)
    assert (ending.status, ending.passed_undecided) == (status, undecided)


def test_arms_in_separate_jobs_pass_no_gate_then_or_on_resume(capsys):
    sweep = write_sweep(backends={"a": {"runner": "command", "argv": "true {x}"}}, gate=True)
    words = ["-m", *sweep, "+vary.x=[1],[2]", "plan.max_blocks=1", "hydra.sweep.dir=all"]
    for command in (words, ["resume", "all"]):
        status, _, err = call_cli(capsys, *command)
        assert (status, "Nothing was compared" in err) == (3, True)


def test_compare_fails_on_new_crashes_and_on_cases_never_run(capsys):
    scripted_run(playing(), "steady", cases=STARVED["cases"])
    scripted_run(playing(b=FLAKY), "flaky", cases=STARVED["cases"])
    scripted_run(playing(), "starved", **STARVED)
    expected = {"steady flaky": 3, "flaky flaky": 0, "flaky steady": 0}
    expected |= {"starved steady": 3, "steady starved": 3, "starved starved": 3}
    assert {s: call_cli(capsys, "compare", *s.split(), "--gate")[0] for s in expected} == expected


@pytest.mark.parametrize("missing", ["result.json", "report.md", "report.html"])
def test_resume_writes_a_missing_report_though_the_program_has_changed(capsys, missing):
    call_cli(capsys, "ab", write_script("work", "true"), *ONCE, "tracking.enabled=false")
    Path("run", missing).unlink()
    write_script("work", "false")
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert Path("run", missing).is_file()
    assert "nothing to resume" in call_cli(capsys, "resume", "run")[2]


@pytest.mark.usefixtures("mlflow_here")
def test_resume_logs_a_sweep_that_was_stopped_on_its_way_to_mlflow(capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patches:
        patches.setattr(Tracker, "finish", interrupt)
        assert call_cli(capsys, "ab", "true", *ONCE)[0] == 130
    assert Path("run/report.html").is_file()
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert_store_matches("run", f"sqlite:///{Path.cwd()}/outputs/mlflow.db")
    assert "nothing to resume" in call_cli(capsys, "resume", "run")[2]
