import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.errors import UsageError
from orchestrator.readers import read_sources
from orchestrator.reports.formats import print_source
from tests.foreign_files import (
    BACKEND_OPS,
    CORPUS,
    KERNEL_EXPLORER,
    SAMPLES,
    arm_file,
    as_csv,
    as_jsonl,
    as_sql,
    needs_corpus,
    read,
    record,
    summary,
    table,
    write,
)
from tests.support import call_cli, need_program, scripted_run


def test_backend_ops_uses_this_programs_letters_and_units():
    product, addition, unsupported = read(write("perf.log", BACKEND_OPS))
    assert product.case == {
        "op": "MUL_MAT",
        "type_a": "q4_0",
        "m": 1,
        "n": 4096,
        "k": 512,
        "bs": "[1,1]",
    }
    assert (product.arm, product.device, product.value) == ("Vulkan0", "Some GPU", 0.002)
    assert product.figures == {"gflops": pytest.approx(2000)}
    assert addition.figures == {"gb_per_sec": pytest.approx(10.737418)}
    assert unsupported.status == "unsupported"


def test_backend_ops_sql_gives_what_its_console_gives():
    own = {"backend_name": "Vulkan0", "op_name": "ADD", "op_params": "type=f32,ne=[8,1]"}
    own |= {"test_mode": "perf", "supported": 1, "passed": 1, "time_us": 4, "bandwidth_gb_s": 10}
    [row] = read(write("perf.sql", as_sql([own], "test_backend_ops")))
    same = read(write("perf.log", BACKEND_OPS))[1]
    assert (row.case, row.arm, row.value, row.figures) == (
        same.case,
        same.arm,
        same.value,
        same.figures,
    )


def test_a_crash_in_backend_ops_is_charged_to_its_operation():
    rows = read(write("perf.log", BACKEND_OPS + "  SUM(type=f32): a.c:1: GGML_ASSERT(x) failed\n"))
    assert (rows[-1].case["op"], rows[-1].status) == ("SUM", "runtime_error")


@pytest.mark.parametrize(
    "text",
    [
        as_csv([{"backend_name": "CPU", "op_name": "ADD", "op_params": "type=f32"}]),
        "Backend 1/1: CPU\n  ADD(type=f32): OK\n  ADD(type=bf16): not supported [CPU]\n",
    ],
)
def test_backend_ops_without_timings_says_so(text, capsys):
    status, _, errors = call_cli(capsys, "report", write("ops.txt", text))
    assert status == 2
    assert "no timings" in errors


def test_kernel_explorers_bandwidth_counts_int4_weights_as_stored():
    int4, dense = read(write("ke.txt", KERNEL_EXPLORER))
    assert int4.case == {"m": 1, "n": 4096, "k": 4096, "symmetric": True, "dtype": "float16"}
    stored = 4096 * 4096 // 2 + 4096 * 128 * 2 + 2 * 4096 * 2
    assert int4.figures["gb_per_sec"] == pytest.approx(stored / 10e-6 / 1e9)
    assert (dense.arm, dense.value, dense.figures["gb_per_sec"]) == ("Dense", 40e-6, 839.27)


def test_hyperfines_export_is_read_and_its_comparison_is_unpaired():
    command = [need_program("hyperfine"), "-Ni", "--runs=3", "--export-json=h.json"]
    subprocess.run([*command, "true", "sleep 0", "false"], check=True, capture_output=True)
    stated = json.loads(Path("h.json").read_text())["results"]
    [source] = read_sources([Path("h.json")], pytest.fail)
    first, _, last = source.result.measurements
    assert (first.arm, first.value, first.samples) == (
        "true",
        stated[0]["mean"],
        stated[0]["times"],
    )
    assert (last.status, last.value) == ("runtime_error", None)
    assert [row.verdict for row in source.result.comparisons] == ["unpaired", "failed"]
    assert source.result.comparisons[0].speedup == stated[0]["mean"] / stated[1]["mean"]


def test_an_arm_file_gives_the_whole_and_its_stages():
    rows = read(write("a1.json", arm_file(2)))
    assert [(row.arm, row.stage, row.value) for row in rows] == [
        ("a1", None, 2),
        ("a1", "score", 1),
    ]


def test_a_directory_names_and_skips_what_holds_no_results(capsys):
    write("logs/deep/m__b.log", table({"pp512": 9}))
    for name, content in {
        "notes__old.md": "Hello",
        "a.png": b"\x89PNG\0\0",
        "empty.log": "",
    }.items():
        write(f"logs/{name}", content)
    os.mkfifo("logs/pipe")
    Path("logs/loop").symlink_to(".")
    Path("logs/self").symlink_to("self")
    Path("logs/through").symlink_to("empty.log/old")
    status, output, errors = call_cli(capsys, "report", "logs", "logs/deep", "--format=json")
    assert status == 0
    assert [row["source"] for row in json.loads(output)["measurements"]] == ["logs/deep/m__b.log"]
    named = [line.split(":")[0].removeprefix("skipped logs/") for line in errors.splitlines()]
    assert named == ["a.png", "empty.log", "loop", "notes__old.md", "pipe", "self", "through"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Hello", "holds no results. Expected a run directory, or results from "),
        ("", "is empty"),
        (b"PK\3\4\0\0", "workbook"),
        ('{"results": [', "not valid JSON"),
        (b"SQLite format 3\0" + b"x" * 200, "SQLite"),
        (summary(("m", "b", "tg1", -1)), "results[0].tokens_per_sec"),
        (summary(("m", None, "tg1", 1)), "results[0] has no backend"),
        ({"format": 1, "measurements": [{}]}, "measurements.0.case"),
    ],
)
def test_a_bad_file_given_alone_exits_2_with_the_cause(content, cause, capsys):
    status, output, errors = call_cli(capsys, "report", write("bad", content))
    assert (status, output) == (2, "")
    assert errors.startswith("error: bad: ")
    assert cause in errors


def test_a_secret_in_a_log_or_a_command_is_not_passed_on(capsys):
    write("logs/m__b.log", f"$ HF_TOKEN=made-up-value llama-bench\n{'_' * 60}\nGPU Hang")
    write("logs/h.json", {"results": [{"command": "get --api-key made-up-value", "times": [1]}]})
    output = call_cli(capsys, "report", "logs", "--format=json")[1]
    assert "made-up-value" not in output
    assert output.count("<secret:") == 2


def test_a_file_over_the_limit_is_refused():
    os.truncate(write("huge.log", ""), 64 * 2**20 + 1)
    with pytest.raises(UsageError, match="limit of 64 MiB"):
        read("huge.log")


def test_stored_runs_below_a_directory_are_found_and_kept_apart():
    for name in ("one", "two"):
        scripted_run(lambda case, arm: 1.0, f"all/{name}")
    write("all/m__b.log", table({"pp512": 9}))
    [source] = read_sources([Path("all")], pytest.fail)
    arms = [row.arm for row in source.result.measurements]
    assert arms == ["a (one)", "b (one)", "a (two)", "b (two)", "b"]
    assert [row.baseline for row in source.result.comparisons] == ["a (one)", "a (two)"]
    assert len(source.runs) == 2


def test_a_foreign_sources_id_follows_its_content_not_its_place():
    write("one/m__b.log", table({"pp512": 9}))
    shutil.copytree("one", "copy")
    write("other/m__b.log", table({"pp512": 8}))
    write("renamed/m__c.log", table({"pp512": 9}))
    paths = [Path(name) for name in ("one", "copy", "other", "renamed")]
    one, copy, other, renamed = (source.id for source in read_sources(paths, pytest.fail))
    assert one == copy
    assert len({one, other, renamed}) == 3


TEXTS = [
    *(path.read_text() for path in sorted(SAMPLES.glob("*-*.*"))),
    table({"pp512": 9, "tg128": 3}),
    *(form([record(), record(0, 8)]) for form in (as_csv, as_sql)),
    as_jsonl([record(samples_ts=[1, 2])]),
    BACKEND_OPS,
    KERNEL_EXPLORER,
    json.dumps(arm_file(1)),
    json.dumps(summary(("m", "b", "tg1", 1))),
    json.dumps({"results": [{"command": "a", "mean": 1, "times": [1, 2], "exit_codes": [0, 0]}]}),
]
DAMAGE = ["", "0", "-", "9e999", "null", "[]", "{}", '"', "\\ud800", "|", ",", "\n", "\0", "nan"]


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from(TEXTS), st.floats(0, 1), st.integers(0, 12), st.sampled_from(DAMAGE))
def test_a_damaged_file_is_reported_or_refused_but_never_a_crash(text, share, length, damage):
    start = int(share * len(text))
    path = write("m__b.log", text[:start] + damage + text[start + length :])
    with suppress(UsageError):
        [source] = read_sources([path], print)
        assert all(row.value > 0 for row in source.result.measurements if row.status == "ok")
        for format in ("table", "json", "csv"):
            print_source(source, format)


@needs_corpus
def test_the_corpus_of_backend_ops_reads_except_the_csv():
    counts = {"hd256-probe.txt": 2, "perf-add-bandwidth.log": 2, "perf-bandwidth.sql": 6}
    counts |= {"perf-cuda-a10.log": 1, "perf-flops.sql": 3, "perf-windows-vulkan.log": 3}
    for name, count in counts.items():
        rows = read(CORPUS / "test-backend-ops" / name)
        assert sum(row.status == "ok" and bool(row.figures) for row in rows) == count, name
    with pytest.raises(UsageError, match="no timings"):
        read(CORPUS / "test-backend-ops" / "support-opencl-head.csv")
