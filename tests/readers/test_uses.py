"""Every kind of file serves `compare`, `sync` and `load_result` as it serves `report`."""

import json

import pytest

from orchestrator import load_result
from orchestrator.readers import read_sources
from tests.foreign_files import SAMPLES, read, table, vulkan, write
from tests.mlflow_support import shared_store, stored_runs, write_here
from tests.support import call_cli

KINDS = [
    SAMPLES / name
    for name in (
        "batched-bench.log",
        "sweep-bench.jsonl",
        "compare-llama-bench.md",
        "llama-benchy.json",
        "hyperfine-2.json",
        "hyperfine.csv",
        "google-benchmark.json",
        "pytest-benchmark.json",
    )
]


def values(path):
    return sorted(row.value for row in read(path) if row.status == "ok")


@pytest.mark.parametrize("path", KINDS, ids=lambda path: path.name)
def test_each_value_is_loaded_and_compared_with_itself(path, capsys):
    assert sorted(load_result(path)["value"].dropna()) == values(path)
    status, output, _ = call_cli(capsys, "compare", path, path, "--gate", "--format=json")
    speedups = [row["speedup"] for row in json.loads(output)["comparisons"] if row["speedup"]]
    assert (status, speedups) == (0, [1] * len(values(path)))


def test_each_value_reaches_mlflow():
    uri = shared_store()
    for source in read_sources(KINDS, pytest.fail):
        write_here(source, uri)
        logged = [
            value
            for run in stored_runs(uri, source.id)[1]
            for key, value in run.data.metrics.items()
            if key in ("seconds", "tokens_per_sec", "ttft_seconds")
        ]
        assert sorted(logged) == values(source.path)


@pytest.mark.parametrize(
    ("name", "caveat"), [("hyperfine.csv", "no exit codes"), ("pytest-benchmark.json", "raised")]
)
def test_a_comparison_says_once_what_its_files_cannot_show(name, caveat, capsys):
    output = call_cli(capsys, "compare", SAMPLES / name, SAMPLES / name)[1]
    assert " ".join(output.split()).count(caveat) == 1


def test_rows_of_other_gpus_that_join_nothing_do_not_pass_for_an_unchanged_machine(capsys):
    for side, gpus in (("old", "AB"), ("new", "CD")):
        write(side, "".join(vulkan(gpu) + table({"pp512": 9}, backend="Vulkan") for gpu in gpus))
    output = call_cli(capsys, "compare", "old", "new")[1]
    assert "Rows without a partner differ on the machine: gpu_info." in output
    assert "Nothing changed on the machine" not in output
