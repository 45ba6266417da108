"""Metrics other than time: those that are measured, and a program's own."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.runners.processes.spawner import Spawner
from tests.runners.command.support import ab, holding, note_kinds, reporting
from tests.support import by_arm, call_cli, read_journal, read_json

REPORTED = ["--timing", "reported"]


def with_metrics(metrics, seconds=0.100001):
    return reporting({"seconds": seconds, "metrics": metrics})


def entry(value, better="higher", unit=""):
    return {"value": value, "unit": unit, "better": better}


def verdicts():
    return {row["metric"]: row for row in read_json("run/result.json")["comparisons"]}


def test_a_quicker_program_with_worse_metrics_fails_the_gate(capsys):
    names = ["recall", "recall@10 <b>", "bytes", "flops", "value"]
    better, worse = (dict.fromkeys(names, entry(value)) for value in (0.9, [0.45]))
    commands = [with_metrics(better), with_metrics(worse, 0.050001)]
    asked = [f"--metric={name}" for name in ("seconds", *names)]
    assert ab(capsys, *REPORTED, *commands, *asked, "plan.max_blocks=8", "--gate")[0] == 3
    rows, measured = verdicts(), read_json("run/result.json")["measurements"]
    assert rows["seconds"]["verdict"] == "faster"
    for name in names:
        assert (rows[name]["verdict"], rows[name]["speedup"]) == ("slower", pytest.approx(0.5))
        assert [r["value"] for r in measured if r["metric"] == name] == pytest.approx([0.9, 0.45])
    assert not any(row.get("gflops") or row.get("gb_per_sec") for row in measured)


def test_memory_and_cpu_time_are_judged_also_after_a_resume(capsys, monkeypatch):
    finish = Spawner.finish

    def with_steady_usage(spawner):
        """One second of CPU for each whole 10 MiB."""
        execution = finish(spawner)
        return replace(
            execution, user_seconds=execution.peak_memory_bytes // (10 * 2**20), system_seconds=0.0
        )

    monkeypatch.setattr(Spawner, "finish", with_steady_usage)
    asked = ["--metric", "peak_memory_bytes", "--metric", "cpu_seconds", "plan.max_blocks=30"]
    assert ab(capsys, holding(10), holding(30), *asked, "--gate")[0] == 3
    journal = Path("run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:6]))
    Path("run/result.json").unlink()
    assert call_cli(capsys, "resume", "run")[0] == 3
    rows = verdicts()
    assert {name: row["verdict"] for name, row in rows.items()} == dict.fromkeys(
        ["peak_memory_bytes", "cpu_seconds"], "slower"
    )
    assert 1 / 3 < rows["peak_memory_bytes"]["speedup"] < 0.5
    assert rows["cpu_seconds"]["speedup"] == pytest.approx(1 / 3)


def test_a_bad_metric_matters_only_if_it_is_asked_for(capsys):
    faults = [
        ([1, 2], 'lacks "metrics"'),
        ({"recal": entry(1)}, "has only recal"),
        ({"recall": 0.93}, "but is 0.93"),
        ({"recall": {"value": 1}}, "better: field required"),
        ({"recall": entry(float("nan"))}, "finite"),
        ({"recall": entry(1e300)}, "value: input should be less"),
        ({"recall": entry(True)}, "valid number"),
        ({"recall": entry(1, unit="\x1b[2J")}, "unit: "),
        ({"recall": entry(0)}, "above 0"),
    ]
    commands = [with_metrics(metrics) for metrics, _ in faults]
    ab(capsys, *REPORTED, *commands, "hydra.run.dir=unasked")
    assert {row.status for row in by_arm("unasked").values()} == {"ok"}
    ab(capsys, *REPORTED, *commands, "--metric", "recall", "plan.retries=0")
    for row, (_, cause) in zip(by_arm("run").values(), faults, strict=True):
        assert cause in row.cause


@pytest.mark.parametrize(
    ("later", "cause"), [({}, "lacks"), ({"recall": entry(1, unit="%")}, "changes between")]
)
def test_every_execution_must_give_the_same_metric(capsys, later, cause):
    line = f"if rm flag; then {with_metrics({'recall': entry(1)})}; else {with_metrics(later)}; fi"
    Path("flag").touch()
    command = ["sh -c " + shlex.quote(line), "plan.samples=2", "plan.retries=0"]
    ab(capsys, *REPORTED, *command, "--metric", "recall")
    assert cause in by_arm("run")["A"].cause


def test_of_very_many_metrics_some_are_kept_and_none_replaces_a_built_in_one(capsys):
    metrics = {"peak_memory_bytes": entry(1)} | {f"m{n}": entry(n) for n in range(5000)}
    Path("line").write_text(json.dumps({"seconds": 0.1001, "metrics": metrics}))
    ab(capsys, *REPORTED, "cat line", "--metric", "m4999", "--metric", "peak_memory_bytes")
    job = read_journal("run")[0]
    assert (len(job["metrics"]), job["series"]["m4999"], job["series"]["m7"]) == (33, [4999], [7])
    assert job["series"]["peak_memory_bytes"][0] > 10**5
    assert {"unjudged_metrics", "shadowed_metric"} <= note_kinds()
