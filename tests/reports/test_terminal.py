"""What the tables say beside the numbers, and when they keep quiet."""

import csv
import itertools
import json
from pathlib import Path

import pytest

from orchestrator import load_result
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from tests.analysis.test_metrics import MEMORY, trade_off
from tests.support import ScriptedBackend, call_cli, read_journal, read_json, scripted_run


def said(capsys, *words):
    return " ".join(call_cli(capsys, *(words or ("report", "run")))[1].split())


def test_a_steady_run_has_no_diagnostics_and_a_drifting_one_has_words(capsys):
    scripted_run(lambda _, arm: {"a": 1.0, "b": 1.85}[arm])
    steady = said(capsys)
    assert "1.85× as long" in steady
    assert not any(word in steady for word in ("drift", "open", "close", "moved"))
    clock = itertools.count()
    scripted_run(lambda _, arm: {"a": 1, "b": 2}[arm] * 1.02 ** next(clock), "drifting")
    assert "speed moved by about 2" in said(capsys, "report", "drifting")


def test_one_fault_of_several_arms_on_several_cases_is_told_once(capsys):
    def script(case, arm):
        return 1.0 if arm == "a" else Outcome(status="out_of_memory", cause=f"{case['n']} GiB")

    scripted_run(script, arms="abc", cases=[{"n": n} for n in (1, 2, 3)])
    text = said(capsys)
    assert text.count("GiB") == 1
    assert "b and c on 3 cases: out_of_memory, such as:" in text
    assert "b and c failed on every case (out of memory)." in text


def test_cases_that_never_ran_have_no_verdict(capsys):
    cases = [{"n": n} for n in (1, 2, 3)]
    result = scripted_run(lambda *_: 1.0, cases=cases, plan={"budget_s": 1e-9}).result
    assert [row.case for row in result.comparisons] == [read_journal("run")[0]["case"]]
    assert "a and b did not get to run on 2 of 3 cases." in said(capsys)


@pytest.mark.parametrize(("device", "is_said"), [("Radeon", True), ("pthread-EPYC", False)])
def test_arms_on_different_devices_are_named_in_every_format(device, is_said, capsys):
    scripted_run(lambda _, arm: {"a": 1.0, "b": 0.5}[arm])
    manifest = read_json("run/manifest.json")
    manifest["system"]["opencl"] = {"0": {"name": "pthread-EPYC", "kind": "cpu"}}
    for arm, name in zip(manifest["arms"], ("cpu", device), strict=True):
        arm["identity"]["device"] = name
    Path("run/manifest.json").write_text(json.dumps(manifest))
    for option in ("--format=table", "--format=markdown", "--format=json", "--matrix", "--pairs"):
        text = said(capsys, "report", "run", option)
        assert ("a on the host's CPU; b on Radeon" in text) == is_said


def test_each_metric_has_its_own_rows_words_and_best_arm(capsys):
    plan = {"metrics": ["seconds", MEMORY, "recall"]}
    scripted_run(trade_off(), plan=plan)
    for format in ("table", "markdown"):
        text = said(capsys, "report", "run", f"--format={format}")
        assert all(part in text for part in ("× as fast", "2.00× the memory", "× the recall"))
        assert all(word in text for word in ("faster", "larger", "better"))
    assert "| metric | arm |" in text
    lines = call_cli(capsys, "report", "run", "--format=csv")[1].splitlines()
    best = {row["metric"]: row["arm"] for row in csv.DictReader(lines) if row["is_best"] == "true"}
    assert best == {"seconds": "b", MEMORY: "a", "recall": "b"}
    assert load_result("run").query("is_best").set_index("metric")["arm"].to_dict() == best

    scripted_run(trade_off(series={MEMORY: [3e6], "recall": [0.9]}), "later", plan=plan)
    rows = json.loads(call_cli(capsys, "compare", "run", "later", "--format=json")[1])[
        "comparisons"
    ]
    assert {r["metric"]: round(r["delta_pct"]) for r in rows if r["arm"] == "b"} == {
        "seconds": 0,
        MEMORY: 50,
        "recall": 0,
    }
    assert "b memory 1.907" in said(capsys, "compare", "run", "later")


@pytest.mark.parametrize(
    ("template", "label"),
    [
        ("{x} by {y}", "1 by true"),
        ("tile {x}", "tile 1:y=true"),
        ("{other} {0} {x.real}", "{other} {0} {x.real}:x=1,y=true"),
    ],
)
def test_a_label_is_a_template_that_leaves_out_no_varied_value(template, label):
    arm = Arm("t", {"x": 1, "y": True}, ScriptedBackend(runner="scripted", label=template))
    assert (arm.name, arm.label) == ("t:x=1,y=true", label)


def test_an_export_has_no_samples_from_an_earlier_host(capsys):
    scripted_run(lambda _, arm: [1.0] * 3)
    jobs = read_journal("run")
    earlier = [job | {"host": "slow", "samples": [9.0] * 3} for job in jobs]
    Path("run/jobs.jsonl").write_text("".join(json.dumps(j) + "\n" for j in [*earlier, *jobs]))
    assert call_cli(capsys, "export", "run")[0] == 0
    assert set(read_json("run/abba/a1.json")["gpu_seconds_samples"]) == {1.0}
