"""Several metrics in one sweep, and numbers that cannot be used."""

import json
import math
import random
from pathlib import Path

import pytest

from orchestrator.analysis.gate import gate_failures
from orchestrator.analysis.stored import read_stored
from orchestrator.plugin import Metric, Outcome
from tests.resident_support import of_arm
from tests.support import call_cli, read_journal, read_json, scripted_run

RECALL = Metric(name="recall", unit="", better="higher")
MEMORY = "peak_memory_bytes"


def trade_off(**changes):
    """b takes half the time, twice the memory, and has a higher recall."""
    rng = random.Random(0)

    def script(_, arm):
        seconds, memory, recall = (1, 1e6, 0.6) if arm == "a" else (0.5, 2e6, 0.9)
        fields = {
            "samples": [seconds * rng.lognormvariate(0, 0.01)],
            "series": {MEMORY: [memory], "recall": [recall * rng.lognormvariate(0, 0.01)]},
            "metrics": [RECALL],
        }
        return Outcome(**fields | (changes if arm == "b" else {}))

    return script


@pytest.mark.parametrize("rounds", [1, 3])
def test_metrics_share_alpha_keep_their_direction_and_gate(rounds):
    plan = {"metrics": ["seconds", MEMORY, "recall"], "rounds": rounds}
    result = scripted_run(trade_off(), plan=plan).result
    assert {row.metric: (row.verdict, row.speedup) for row in result.comparisons} == {
        "seconds": ("faster", pytest.approx(2, rel=0.02)),
        MEMORY: ("slower", pytest.approx(0.5)),
        "recall": ("faster", pytest.approx(1.5, rel=0.02)),
    }
    assert [row.alpha for row in result.comparisons] == pytest.approx(3 * [0.05 / 3])
    recall = of_arm(row for row in result.measurements if row.metric == "recall")["b"]
    assert (recall.better, recall.low < 0.9 < recall.high) == ("higher", True)
    assert len(gate_failures(result, strict=False, threshold=0.05)) == 1


@pytest.mark.parametrize(
    ("metrics", "judged", "fails"), [(None, "seconds", 0), (MEMORY, MEMORY, 1)]
)
def test_only_the_chosen_metric_is_judged(metrics, judged, fails):
    result = scripted_run(trade_off(), plan={"metrics": metrics}).result
    assert [(row.metric, row.alpha) for row in result.comparisons] == [(judged, 0.05)]
    assert len(gate_failures(result, strict=False, threshold=0.05)) == fails


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"series": {MEMORY: [1.0]}}, "plan.metrics asks for recall, but it gave only"),
        ({"series": {"recall": []}}, "plan.metrics asks for recall"),
        ({"series": {"recall": [0.0]}}, "its recall is 0, and a ratio needs values above 0"),
        ({"series": {"recall": [-1.0]}}, "its recall is -1"),
        ({"series": {"recall": [math.nan]}}, "a reading of recall is nan"),
        ({"metrics": [Metric(name="recall", unit="", better="lower")]}, "with lower as better"),
        ({"samples": []}, "it gave no sample of seconds"),
        ({"samples": [1.0, 0.0]}, "a sample of seconds is 0"),
        ({"samples": [math.inf]}, "a sample of seconds is inf"),
    ],
)
def test_an_unusable_number_costs_one_arm(changes, cause):
    plan = {"metrics": ["seconds", "recall"]}
    result = scripted_run(trade_off(**changes), arms="abc", plan=plan).result
    assert cause in of_arm(result.measurements)["b"].cause
    assert [row.verdict for row in result.comparisons] == ["failed", "faster", "faster"]


@pytest.mark.parametrize("samples", [[0.0], [1.0, -1.0], [math.nan], [math.inf], [1e-320], []])
def test_a_stored_sample_that_is_no_measurement_costs_its_block(capsys, samples):
    scripted_run(trade_off(), plan={"max_blocks": 3})
    jobs = read_journal("run")
    jobs[0]["samples"] = samples
    Path("run/jobs.jsonl").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    status, out, _ = call_cli(capsys, "report", "run", "--format", "json")
    assert (status, json.loads(out)["comparisons"][0]["blocks"]) == (0, 2)


def test_keys_of_a_later_release_are_ignored():
    before = scripted_run(trade_off()).result
    manifest = read_json("run/manifest.json")
    jobs = read_journal("run")
    for record in (
        *(manifest, manifest["config"]["plan"], *manifest["cases"], *manifest["arms"]),
        *(manifest[key] for key in ("plan", "config", "origin", "metric", "system")),
        *jobs,
        *jobs[0]["metrics"],
    ):
        record["key_of_a_later_release"] = 1
    Path("run/jobs.jsonl").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    Path("run/manifest.json").write_text(json.dumps(manifest))
    assert read_stored(Path("run")).result == before
