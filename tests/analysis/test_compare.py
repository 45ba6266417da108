import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from orchestrator.analysis.gate import gate_failures
from orchestrator.reports.formats import FORMATS
from orchestrator.runners.outcome import Outcome
from tests.foreign_files import (
    CORPUS,
    as_csv,
    as_jsonl,
    needs_corpus,
    record,
    summary,
    table,
    write,
)
from tests.support import call_cli, read_json, scripted_run, write_sweep


def compare(capsys, *arguments):
    status, output, _ = call_cli(capsys, "compare", *arguments, "--format=json")
    assert status == 0
    return json.loads(output)


def changes(result):
    return {change["key"]: (change["before"], change["after"]) for change in result["changes"]}


def lines_of(capsys, *arguments):
    return [
        " ".join(line.split()) for line in call_cli(capsys, "compare", *arguments)[1].splitlines()
    ]


def test_changes_come_first_then_a_delta_for_each_row(capsys):
    write("old/summary.json", summary(("m", "x", "pp 512", 100), ("m", "gone", "tg8", 7)))
    write("new/summary.json", summary(("m", "x", "pp512", 110), ("m", "added", "tg8", 9)))
    write("old/system-state.json", {"memory": {"vram_total_bytes": 2**35}, "mesa": "1", "a": ""})
    write("new/system-state.json", {"memory": {"vram_total_bytes": 2**29}, "mesa": "1", "b": "on"})
    lines = lines_of(capsys, "old", "new")
    expected = [
        "memory.vram_total_bytes 32 GiB 0.5 GiB",
        "b (unset) on",
        "x pp512 100.0 110.0 t/s +10.0% unpaired",
        "gone tg8 7.000 — t/s only before",
        "added tg8 — 9.000 t/s only after",
    ]
    assert [line for line in lines if line in expected] == expected
    assert "mesa" not in " ".join(lines)
    assert re.search("drift may explain.*orchestrator ab", " ".join(lines))


def test_a_small_change_of_size_is_not_rounded_away(capsys):
    for name, size in (("old", 2**35), ("new", 2**35 + 4096)):
        write(f"{name}/summary.json", summary(("m", "x", "tg8", 1)))
        write(f"{name}/system-state.json", {"vram_bytes": size})
    assert "32 GiB 32.0000038146973 GiB" in " ".join(lines_of(capsys, "old", "new"))


def test_of_a_long_setting_only_what_differs_is_shown(capsys):
    for name, flag, digit in (("old", "", "a"), ("new", "iommu=pt", "b")):
        write(f"{name}/summary.json", summary(("m", "x", "tg8", 1)))
        write(f"{name}/system-state.json", {"cmdline": "quiet " * 9 + flag, "hash": digit * 64})
    text = " ".join(lines_of(capsys, "old", "new"))
    assert f"cmdline … … iommu=pt hash {'a' * 12}… {'b' * 12}…" in text


@pytest.mark.parametrize(("after", "colour"), [(0.5, "32"), (2.0, "31")])
def test_a_delta_is_coloured_by_which_way_is_better(after, colour, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    scripted_run(lambda case, arm: 1.0, "old")
    scripted_run(lambda case, arm: after, "new")
    assert re.search(rf"\x1b\[1;{colour}m *[-+]\d+", call_cli(capsys, "compare", "old", "new")[1])


def test_between_runs_a_hash_and_a_setting_are_changes_and_the_seed_is_not(capsys):
    scripted_run(lambda case, arm: 1.0, "old", seed=1)
    scripted_run(lambda case, arm: 1.0, "again", seed=2)
    assert "Nothing changed in the config, as far as it is recorded." in lines_of(
        capsys, "old", "again"
    )
    scripted_run(lambda case, arm: 0.5, "new", seed=3, plan={"samples": 9})
    manifest = read_json("new/manifest.json")
    manifest["arms"][1]["identity"] = {"sha256": "f00"}
    write("new/manifest.json", manifest)
    result = compare(capsys, "old", "new")
    assert changes(result) == {"plan.samples": (5, 9), "b: sha256": (None, "f00")}
    assert [(row["arm"], row["verdict"], row["speedup"]) for row in result["comparisons"]] == [
        (arm, "unpaired", pytest.approx(2)) for arm in "ab"
    ]


def test_a_table_joins_with_csv_and_the_build_is_a_change(capsys):
    write("old.md", table({"pp 512": 400.25}, fa=0))
    write("new.csv", as_csv([record(build_number=7001)]))
    result = compare(capsys, "old.md", "new.csv")
    assert [row["speedup"] for row in result["comparisons"]] == [2]
    assert changes(result) == {"build_number": (7000, 7001)}


def test_a_row_finds_the_one_with_its_settings(capsys):
    write("old.jsonl", as_jsonl([record(flash_attn=0, rate=10), record(flash_attn=1, rate=20)]))
    write("new.jsonl", as_jsonl([record(flash_attn=1, rate=30)]))
    [row] = compare(capsys, "old.jsonl", "new.jsonl")["comparisons"]
    assert (row["baseline"], row["speedup"]) == ("ROCm:flash_attn=1 (before)", 1.5)


def test_operations_join_when_a_build_adds_a_parameter(capsys):
    line = "ADD(type={}): 9 runs - {} us/run - 1 kB/run - 1.00 GB/s\n"
    write("old.log", line.format("f32", 4) + line.format("f16", 4))
    write(
        "new.log",
        line.format("f32,nf=1", 2) + line.format("f16,nf=1", 2) + line.format("f16,nf=2", 2),
    )
    [row] = compare(capsys, "old.log", "new.log")["comparisons"]
    assert (row["case"]["type"], row["speedup"]) == ("f32", 2)


def test_two_logs_of_one_arm_each_are_compared_across_arms(capsys):
    paths = write("m__x.log", table({"tg8": 4})), write("m__y.log", table({"tg8": 5}))
    result = compare(capsys, *paths)
    assert (result["comparisons"][0]["delta_pct"], changes(result)) == (25, {"arm": ("x", "y")})


HANG = table({}, finished=False) + "GPU Hang"


@pytest.mark.parametrize(
    ("before", "after", "flags", "status"),
    [
        (table({"tg8": 16}), table({"tg8": 15.2}), ["--gate"], 0),
        (table({"tg8": 16}), table({"tg8": 15.1}), ["--gate"], 3),
        (table({"tg8": 16}), table({"tg8": 15.1}), [], 0),
        (table({"tg8": 16}), table({"tg8": 15.1}), ["--gate", "--threshold=10%"], 0),
        (table({"tg8": 16}), table({"tg8": 15.8}), ["--threshold=0.01"], 3),
        (table({"tg8": 16}), table({"tg8": 16}), ["--strict"], 3),
        (table({"tg8": 16}), table({"pp8": 16}), ["--gate"], 3),
        (table({"tg8": 16}), HANG, ["--gate"], 3),
        (table({"tg8": 16}), "failed to initialize ROCm\n" + table({"tg8": 16}), ["--gate"], 3),
        (HANG, table({"tg8": 16}), ["--gate"], 3),
        (HANG, HANG, ["--gate"], 3),
        (table({"pp8": 16}, finished=False) + "GPU Hang", HANG, ["--gate"], 3),
    ],
    ids=itertools.count(),
)
def test_the_gate_fails_on_a_loss_or_a_new_failure(before, after, flags, status, capsys):
    write("old/m__x.log", before)
    write("new/m__x.log", after)
    found, _, errors = call_cli(capsys, "compare", *flags, "old", "new")
    assert found == status
    assert errors.startswith("gate: ") == bool(flags)


def test_a_threshold_of_5_is_not_taken_for_500_percent(capsys):
    status, _, errors = call_cli(capsys, "compare", "old", "new", "--threshold=5")
    assert status == 2
    assert "5% or 0.05" in errors


@pytest.mark.parametrize(
    ("times", "plan", "plain", "strict"),
    [
        ([0.5], {}, None, None),
        ([1.0], {}, None, None),
        ([1.5], {}, "slower", "slower"),
        ([Outcome(status="hang", cause="stuck")], {}, "hang: stuck", "hang: stuck"),
        ([0.7, 0.7, 1.4, 1.4], {"max_blocks": 6}, None, "may lose over 2%"),
        ([1.0], {"max_blocks": 1}, None, "no interval"),
        ([1.5], {"max_blocks": 1}, "too few blocks", "too few blocks"),
        ([1.04], {"order": "sequential"}, None, "2%"),
        ([1.1], {"order": "sequential"}, "10.0% worse", "10.0% worse"),
    ],
)
def test_a_sweeps_gate_follows_its_verdicts(times, plan, plain, strict):
    turns = itertools.cycle(times)
    result = scripted_run(lambda case, arm: 1.0 if arm == "a" else next(turns), plan=plan).result
    for is_strict, reason in ((False, plain), (True, strict)):
        failures = gate_failures(result, strict=is_strict, threshold=0.05)
        assert [reason in failure for failure in failures] == [True] * bool(reason)


def test_the_gate_fails_when_an_only_arm_does():
    result = scripted_run(
        lambda case, arm: Outcome(status="hang", cause="stuck"), arms=("a",)
    ).result
    assert gate_failures(result, strict=False, threshold=0) == ["a on size=1 failed (hang: stuck)."]


def test_a_multirun_with_missing_jobs_is_reported_as_such_and_fails_the_gate(capsys):
    sweep = write_sweep(
        backends={"a": {"runner": "command", "argv": "true {n}"}},
        grid={"n": [1, 2]},
        plan={"max_blocks": 2, "warmup": 0, "samples": 1, "min_time_s": 0},
    )
    call_cli(capsys, "-m", *sweep, "hydra.sweep.dir=old", "shard.count=2", "shard.index=0,1")
    shutil.copytree("old", "new")
    assert call_cli(capsys, "compare", "old", "new", "--gate")[0] == 0
    shutil.rmtree("new/1")
    for sides in (("old", "new"), ("new", "old")):
        status, _, errors = call_cli(capsys, "compare", *sides, "--gate")
        assert (status, "new is not finished" in errors) == (3, True)
    matrix = call_cli(capsys, "report", "old", "new", "--matrix", "--format=markdown")[1]
    assert "- new: Job 1 (shard.index=1) is missing" in matrix
    shutil.rmtree("new/0")
    for format in FORMATS:
        assert call_cli(capsys, "compare", "new", "new", f"--format={format}")[0] == 0
    assert "no row in common" in " ".join(lines_of(capsys, "new", "new"))


def test_one_failure_on_many_cases_is_told_once(capsys):
    scripted_run(lambda case, arm: 1.0, "old", arms=("a",), cases=({"size": 1}, {"size": 2}))
    hang = Outcome(status="hang", cause="stuck")
    scripted_run(lambda case, arm: hang, "new", arms=("a",), cases=({"size": 1}, {"size": 2}))
    told = [line for line in lines_of(capsys, "old", "new") if "stuck" in line]
    assert told == ["✗ a on 2 cases: hang: stuck"]


def test_with_no_arguments_the_stored_runs_are_listed(capsys):
    assert "No runs are stored" in lines_of(capsys)[0]
    for name in ("z", "a"):
        scripted_run(lambda case, arm: 1.0, f"outputs/day/{name}", name=name)
    assert [run["path"] for run in compare(capsys)["runs"]] == ["outputs/day/z", "outputs/day/a"]
    assert lines_of(capsys)[2].startswith("outputs/day/z z ")
    assert call_cli(capsys, "compare", Path("outputs"))[0] == 2


@needs_corpus
def test_the_corpus_compares_as_listed(capsys):
    result = compare(capsys, *(CORPUS / "before-after" / side for side in ("before", "after")))
    assert [round(row["delta_pct"], 1) for row in result["comparisons"]] == [10, 0, -5]
    assert (len(result["measurements"]), len(result["changes"])) == (8, 6)
    builds = compare(capsys, *sorted((CORPUS / "pairs" / "build-b9010-vs-b9049").iterdir()))
    assert (len(builds["comparisons"]), changes(builds)["build_number"]) == (2, (9010, 9049))
    iommu = compare(capsys, *(CORPUS / "pairs" / "iommu" / side for side in ("before", "after")))
    assert [row["speedup"] > 1 for row in iommu["comparisons"]] == [True] * 18
