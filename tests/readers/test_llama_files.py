import csv
import json
import sqlite3
from contextlib import closing

import pytest

from orchestrator.errors import UsageError
from orchestrator.llama_output.failures import classify
from tests.foreign_files import (
    BANNER,
    CORPUS,
    as_csv,
    as_jsonl,
    as_sql,
    needs_corpus,
    rates,
    read,
    record,
    table,
    vulkan,
    write,
)

RECORDS = [record(), record(0, 128, 40.25)]
RATES = {"pp512": 800.5, "tg128": 40.25}
BOTH_ROWS = [("pp512", "ok", 800.5), ("tg128", "ok", 40.25)]
FORMATS = {
    "markdown": table(RATES),
    "csv": as_csv(RECORDS),
    "json": json.dumps(RECORDS, indent=2),
    "jsonl": as_jsonl(RECORDS),
    "sql": as_sql(RECORDS),
    "old sql": as_sql(RECORDS, "test"),
}
SAVED = {
    "plain": str.encode,
    "by PowerShell": lambda text: "\r\n".join(text.splitlines()).encode("utf-16"),
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "in a Windows code page": lambda text: text.encode("cp1252"),
    "quoted": lambda text: "".join(f"> {line}\n" for line in text.splitlines()).encode(),
    "among stderr": lambda text: f"$ llama-bench\n{BANNER}{text}\nWhat do you think?\n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_rows_however_it_was_saved(format, saved):
    rows = read(write("run.txt", SAVED[saved](FORMATS[format])))
    assert rates(rows) == BOTH_ROWS
    assert {(row.arm, row.metric, row.unit, row.better, row.stddev) for row in rows} == {
        ("ROCm", "tokens_per_sec", "t/s", "higher", 0.25)
    }
    assert rows[0].case["model"] == ("tiny 1B Q4_0" if format == "markdown" else "tiny-Q4_0")


def test_the_database_built_from_the_sql_is_read():
    with closing(sqlite3.connect("a ?#%.db")) as database:
        database.executescript(FORMATS["sql"])
    assert rates(read("a ?#%.db")) == BOTH_ROWS


def test_sql_is_never_run(tmp_path):
    rows = read(
        write("run.sql", "ATTACH 'made.db' AS made; CREATE TABLE made.t (x);\n" + FORMATS["sql"])
    )
    assert rates(rows) == BOTH_ROWS
    assert not (tmp_path / "made.db").exists()


@pytest.mark.parametrize(
    "text",
    [
        as_csv([own | {"avg_ts": str(own["avg_ts"]).replace(".", ",")} for own in RECORDS], ";"),
        as_csv(RECORDS, "\t"),
        as_csv([{key.upper(): value for key, value in own.items()} for own in RECORDS]),
        "Monday's runs,,\n\n" + as_csv(RECORDS) + "," * 13 + "\n",
        as_csv([RECORDS[0] | {"gpu_info": "two\nlines"}, RECORDS[1]]),
        "model\tbackend\ttest\tt/s\nm\tROCm\tpp512\t800.50 ± 1\nm\tROCm\ttg128\t40.25 ± 1\n",
    ],
    ids=["decimal commas", "tabs", "capitals", "title", "line break", "pasted table"],
)
def test_a_spreadsheet_changes_nothing(text):
    assert rates(read(write("run.csv", text))) == BOTH_ROWS


@pytest.mark.parametrize(
    ("rate", "cause"),
    [("1,229", "decimals or thousands"), ("800500000", "decimal point"), ("fast", "'fast'")],
)
def test_a_number_that_a_spreadsheet_spoilt_is_refused_with_its_line(rate, cause):
    with pytest.raises(UsageError, match=f"run.csv: line 2: avg_ts .*{cause}"):
        read(write("run.csv", as_csv([record(avg_ts=rate)])))


@pytest.mark.parametrize(
    ("spelling", "counts", "name"),
    [
        ("pp 512", (512, 0, 0), "pp512"),
        ("pp512+tg128", (512, 128, 0), "pp512+tg128"),
        ("pp2048 @ d32768", (2048, 0, 32768), "pp2048 @ d32768"),
        ("tg64@pp512", (0, 64, 512), "tg64 @ d512"),
    ],
)
def test_all_spellings_of_a_test_join(spelling, counts, name):
    [from_table] = read(write("a.md", table({spelling: 1})))
    [from_json] = read(write("a.jsonl", as_jsonl([record(*counts[:2], n_depth=counts[2])])))
    assert from_table.case["test"] == from_json.case["test"] == name


def test_the_file_name_gives_model_and_arm():
    [row] = read(write("m-7.2B-00001-of-00003__rocm7.1__fa1__longctx32768.log", table({"tg8": 1})))
    assert (row.case["model"], row.arm) == ("m-7.2B", "rocm7.1__fa1")


def test_a_table_without_its_header_is_read():
    assert rates(read(write("a.log", table(RATES, ngl=99).split("\n", 2)[2]))) == BOTH_ROWS


def test_the_deviation_comes_from_the_samples():
    own = record(rate=20, samples_ts=[19, 20, 21], stddev_ts=9e9, stddev_ns=4294967295)
    [row] = read(write("a.jsonl", as_jsonl([own])))
    assert (row.value, row.stddev, row.samples) == (20, 1, [19, 20, 21])


def test_rows_that_differ_in_a_setting_are_arms_and_repeats_are_kept():
    own = [record(flash_attn=fa, rate=rate) for fa, rate in ((False, 1), (True, 2), (1, 3))]
    assert [(row.arm, row.value) for row in read(write("a.jsonl", as_jsonl(own)))] == [
        ("ROCm:flash_attn=0", 1),
        ("ROCm:flash_attn=1", 2),
        ("ROCm:flash_attn=1 #2", 3),
    ]


@pytest.mark.parametrize(
    ("log", "has_rows", "exit_code", "status"),
    [
        ("main: error: failed to load model 'a.gguf'", False, 1, "load_error"),
        ("ggml_vulkan: Device memory allocation of size 9 failed.", False, None, "load_error"),
        ("ggml_vulkan: Device memory allocation of size 9 failed.", True, None, "out_of_memory"),
        ("ggml_vulkan: Device memory allocation of size 9 failed.", True, 0, None),
        ("HW Exception by GPU node-1 reason :GPU Hang", True, -6, "hang"),
        ("terminate called after throwing 'vk::DeviceLostError'", False, -6, "hang"),
        ("cudaMalloc failed: out of memory", False, 1, "out_of_memory"),
        ("a failed (exit 137)", False, None, "out_of_memory"),
        ("", True, -9, "out_of_memory"),
        ("Memory access fault by GPU node-1", False, None, "runtime_error"),
        (
            "aborting: HSA_STATUS_ERROR_EXCEPTION: a hardware exception",
            False,
            None,
            "runtime_error",
        ),
        ("ggml.c:1: GGML_ASSERT(x) failed", False, None, "runtime_error"),
        ("Remote RPC server crashed", False, None, "runtime_error"),
        ("Error: failed to start container x", False, None, "runtime_error"),
        ("a failed (exit 134)", False, None, "runtime_error"),
        ("a failed (exit 0)", True, None, "runtime_error"),
        ("", False, -11, "runtime_error"),
        ("rocBLAS error: no solution found", True, None, None),
        ("ggml_cuda_init: failed to initialize ROCm: no device", True, 0, "cpu_fallback"),
        ("failed to initialize CUDA\nggml_vulkan: Found 1 Vulkan devices:", True, 0, None),
        ("ggml_vulkan: No devices found.", True, 0, "cpu_fallback"),
        (f"{BANNER}ggml_vulkan: No devices found.", True, 0, None),
        ("ggml_metal_init: GPU name: Apple M9\nggml_vulkan: No devices found.", True, 0, None),
        (vulkan("llvmpipe (LLVM 19, 256 bits)"), True, 0, "cpu_fallback"),
        (vulkan("Soft") + "ggml_vulkan: Warning: Device type is CPU.", True, 0, "cpu_fallback"),
        ("failed to initialize CUDA\n" + vulkan("SwiftShader Device"), True, 0, "cpu_fallback"),
        (vulkan("Some GPU", "llvmpipe (LLVM 19, 256 bits)"), True, 0, None),
        ("error: Insufficient Memory (00000008:kIOGPU)", False, 1, "out_of_memory"),
        ("error: kIOGPUCommandBufferCallbackErrorOutOfMemory", True, -6, "out_of_memory"),
        ("main: error: unable to load model", False, 1, "load_error"),
        ("main: error: failed to create the llama_context", False, None, "runtime_error"),
        ("main: llama_decode() failed", True, None, "runtime_error"),
        (BANNER, False, None, "incomplete"),
    ],
)
def test_a_log_tells_how_its_run_failed(log, has_rows, exit_code, status):
    failure = classify(log, has_rows=has_rows, exit_code=exit_code)
    assert (failure and failure.status) == status
    assert failure is None or len(failure.cause.splitlines()) == 1


def test_a_kill_is_recognised_where_python_has_no_sigkill(monkeypatch):
    monkeypatch.delattr("signal.SIGKILL")
    assert classify("a failed (exit 137)", has_rows=False).status == "out_of_memory"


def test_a_missing_context_is_blamed_on_memory_only_with_evidence():
    log = "main: error: failed to create context with model 'a.gguf'"
    bare = classify(log, has_rows=False, exit_code=1)
    assert bare.status == "runtime_error"
    assert "a setting may be invalid" in bare.cause
    allocation = "ggml_gallocr_reserve_n: failed to allocate CUDA0 buffer of size 9"
    proven = classify(f"{allocation}\n{log}", has_rows=False, exit_code=1)
    assert (proven.status, proven.cause) == ("out_of_memory", allocation)


def test_rows_before_a_failure_stay_ok():
    rows = read(write("m__b.log", table({"pp512": 9}, finished=False) + "reason :GPU Hang\n"))
    assert rates(rows) == [("pp512", "ok", 9), (None, "hang", None)]
    assert rows[1].cause == rows[1].excerpt == "reason :GPU Hang"


def test_a_fallback_to_the_cpu_keeps_its_values_and_spares_the_next_run():
    log = "ggml_cuda_init: failed to initialize ROCm\n" + table({"pp512": 9})
    rows = read(write("m__b.log", log + BANNER + table({"tg128": 5})))
    assert rates(rows) == [("pp512", "cpu_fallback", 9), ("tg128", "ok", 5)]


@pytest.mark.parametrize(
    ("format", "end"),
    [("markdown", "40.2"), ("csv", '"40.2'), ("json", "40.2"), ("jsonl", "40.2"), ("sql", "40.2")],
)
def test_a_result_that_is_cut_off_is_not_read_as_a_value(format, end):
    text = "".join(FORMATS[format].partition(end)[:2])
    assert rates(read(write("a.log", text))) == [BOTH_ROWS[0], (None, "incomplete", None)]


def test_json_without_its_closing_bracket_is_incomplete():
    rows = read(write("a.json", FORMATS["json"].removesuffix("]")))
    assert rates(rows) == [*BOTH_ROWS, (None, "incomplete", None)]


@needs_corpus
def test_the_corpus_reads_as_listed():
    listed = list(
        csv.DictReader((CORPUS / "expected.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert len(listed) > 150
    for expected in listed:
        rows = read(CORPUS / expected["file"])
        values = [row.value for row in rows if row.value is not None]
        statuses = {row.status for row in rows} - {"ok"} or {"ok"}
        assert statuses <= set(expected["status"].split("|")), expected
        assert len(values) == int(expected["rows"]), expected
        assert sum(values) == pytest.approx(float(expected["sum_of_tokens_per_second"]), abs=0.01)
