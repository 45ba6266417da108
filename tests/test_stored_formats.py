"""Runs as format 1 wrote them keep opening, with the same results.

They are real runs without their logs and rendered reports, and with neutral paths.
"""

import json

import pytest

from orchestrator.journal.records import Job
from orchestrator.runners.outcome import Outcome
from tests.support import ROOT, call_cli, read_json

STORED = ROOT / "tests" / "data" / "format-1"


@pytest.mark.parametrize("name", ["commands", "gemv", "llama", "multirun"])
def test_the_journal_gives_the_result_that_was_stored_with_it(capsys, name):
    status, out, err = call_cli(capsys, "report", STORED / name, "--format", "json")
    assert status == 0, err
    then, now = read_json(STORED / name / "result.json"), json.loads(out)
    for kind in ("measurements", "comparisons"):
        assert then[kind]
        for old, new in zip(then[kind], now[kind], strict=True):
            assert new["case"] == old.pop("case")
            assert {key: new[key] for key in old} == pytest.approx(old)


def test_the_journal_keeps_all_that_a_runner_can_say_of_a_job():
    """A Job is an Outcome with its place in the run, and drops unknown keys without a word."""
    assert vars(Outcome()).keys() - Job.model_fields.keys() == {"permanent"}
