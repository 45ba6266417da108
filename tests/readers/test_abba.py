import json
from pathlib import Path

import pytest

from tests.foreign_files import CORPUS, arm_file, needs_corpus, write
from tests.support import call_cli, read_json

NAMES = ("a1", "b1", "b2", "a2")


def files(seconds=(10, 8, 7.7, 11), **changes):
    return [
        write(f"{name}.json", arm_file(time, **changes.get(name, {})))
        for name, time in zip(NAMES, seconds, strict=True)
    ]


def test_the_bracket_pools_both_halves_and_shows_the_tuning(capsys):
    tuned = {"score_token_tile": 8}
    status, output, errors = call_cli(capsys, "abba", *files(b1=tuned, b2=tuned))
    result = json.loads(output)
    gains = {"opening_improvement_pct": 20, "closing_improvement_pct": 30}
    assert status == 0
    assert result["bracket"]["score_stage"] == pytest.approx(gains)
    assert result["bracket"]["total_gpu"] == pytest.approx(
        gains
        | {"baseline_a1_mean_seconds": 10, "baseline_a2_mean_seconds": 11}
        | {"candidate_b1_mean_seconds": 8, "candidate_b2_mean_seconds": 7.7}
        | {"baseline_drift_pct": 10, "candidate_drift_pct": -3.75}
        | {"every_candidate_sample_faster": True}
    )
    assert result["comparisons"][0]["speedup"] == pytest.approx(21 / 15.7)
    assert result["tuning"] == {"score_token_tile": {"baseline": 1, "candidate": 8}}
    assert result["notes"] == []
    assert "score_token_tile 1 → 8" in errors


def test_drift_and_disagreeing_halves_are_pointed_out(capsys):
    result = json.loads(call_cli(capsys, "abba", *files((10, 10.5, 11, 12)))[1])
    assert "as large as the gain" in result["notes"][0]["text"]
    assert "disagree in sign" in result["notes"][1]["text"]
    assert result["bracket"]["total_gpu"]["every_candidate_sample_faster"] is False


@pytest.mark.parametrize(
    ("changes", "field", "file"),
    [
        ({"a2": {"score_token_tile": 2}}, "score_token_tile", "a2.json"),
        ({"b2": {"warmup": 2}}, "warmup", "b2.json"),
        ({"b1": {"tokens": 1}, "b2": {"tokens": 1}}, "tokens", "b1.json"),
        ({"b1": {"repetitions": 2}}, "repetitions", "b1.json"),
        ({"a2": {"gpu_seconds_samples": [1, 1]}}, "gpu_seconds_samples", "a2.json"),
        ({"a1": {"gpu_seconds_samples": [1, 0, 1]}}, "gpu_seconds_samples[1]", "a1.json"),
        ({"b2": {"stages": {"score": {"samples_seconds": [1]}}}}, "stages.score", "b2.json"),
        ({"b2": {"stages": {}}}, "stages.score", "b2.json"),
    ],
)
def test_a_broken_control_or_count_names_field_and_file(changes, field, file, capsys):
    status, output, errors = call_cli(capsys, "abba", *files(**changes), "out.json")
    assert (status, output) == (2, "")
    assert field in errors
    assert file in errors
    assert not Path("out.json").exists()


def test_out_takes_the_json_but_never_replaces_an_arm(capsys):
    paths = files()
    assert call_cli(capsys, "abba", *paths, "new/out.json")[:2] == (0, "")
    assert read_json("new/out.json")["bracket"]["arm_repetitions"] == 3
    assert call_cli(capsys, "abba", *paths, "a1.json")[0] == 2
    assert read_json("a1.json") == arm_file(10)


@needs_corpus
def test_the_corpus_gives_the_expected_bracket(capsys):
    paths = [CORPUS / "abba" / f"{name}.json" for name in NAMES]
    found = json.loads(call_cli(capsys, "abba", *paths)[1])["bracket"]
    expected = read_json(CORPUS / "abba" / "expected.json")["bracket"]
    assert found.keys() == expected.keys()
    assert all(found[key] == pytest.approx(value) for key, value in expected.items())
