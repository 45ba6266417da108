"""Logs and pasted threads: several programs' results, prose, and tables that people edited."""

import itertools
import json
import re
from pathlib import Path

import pytest

from orchestrator.readers import read_sources
from tests.foreign_files import (
    BACKEND_OPS,
    BANNER,
    KERNEL_EXPLORER,
    SAMPLES,
    as_csv,
    as_jsonl,
    rates,
    read,
    record,
    result_of,
    table,
    vulkan,
    write,
)

RATES = {"pp512": 800.5, "tg128": 40.25}
BOTH_ROWS = [("pp512", "ok", 800.5), ("tg128", "ok", 40.25)]
PROSE = "I tried 4, 8, 16, 32, 64, 128, 256 and more | less, on CUDA. No segmentation fault now."


def read_and_skipped(text):
    skipped = []
    [source] = read_sources([write("thread.md", text)], skipped.append)
    return source.result.measurements, skipped


def outcomes(rows):
    return sorted((row.status, row.metric, row.value or 0) for row in rows)


@pytest.mark.parametrize("order", [1, -1])
def test_a_thread_gives_what_its_pieces_give_alone(order):
    paths = [path for path in sorted(SAMPLES.glob("*.*")) if path.stem not in ("README", "index")]
    paths.remove(SAMPLES / "ik-gp.csv")  # a copy of ik-gp.json
    pieces = [*(path.read_text() for path in paths), BACKEND_OPS, KERNEL_EXPLORER][::order]
    alone = [row for piece in pieces for row in read(write("piece.txt", piece))]
    thread = "".join(f"{PROSE}\n\n```\n{piece}\n```\n\n" for piece in pieces)
    assert outcomes(read(write("thread.md", thread))) == outcomes(alone)


@pytest.mark.parametrize(
    "sentence",
    [
        "With ub 4096 I get out of memory.",
        "Out of memory at 8192, so that is missing.",
        "Fixed segmentation fault",
        "Segmentation fault is gone.",
        "## GPU hang",
        "- CUDA error: seen on master",
        "Note: failed to load model on the first try",
        "Same error: failed to load model",
        "Master prints `main: error: failed to load model 'a.gguf'` here.",
        "Before, it said ggml_vulkan: No devices found.",
        "The old driver failed to initialize ROCm.",
        "The earlier run failed (exit 137)",
        "Gestern gab es einen GPU Hang.",
        "GGML_ASSERT(x > 0) no longer fires",
        "llama_decode() failed for me at depth 8192",
        "ggml_cuda_init: no longer failed to initialize CUDA",
        "See https://example.com/issues/1 (segmentation fault)",
        "main: segmentation fault with -fa",
        "**CUDA error: out of memory**",
        "CUDA error: out of memory appears above 8k.",
        "ggml_vulkan: No devices found. was printed by the container",
        "IQ4_XS: failed to load model",
        "1. GPU Hang",
        "GGML_ASSERT(x) failed is expected on old builds.",
        "src/llama.cpp:123 has the GGML_ASSERT",
        "$ ./llama-bench -m a.gguf  # out of memory otherwise",
    ],
)
def test_a_sentence_about_a_failure_is_none(sentence):
    text = f"{sentence}\n\n{table(RATES, finished=False)}\n{sentence}\n"
    result = result_of(write("thread.md", text))
    assert rates(result.measurements) == BOTH_ROWS
    [note] = result.notes
    assert note.text.startswith("thread.md, lines 1, 8: a failure is mentioned")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("Segmentation fault (core dumped)", "runtime_error"),
        ("Segmentation fault: 11", "runtime_error"),
        ("[1]    4242 segmentation fault  ./llama-bench -m a.gguf", "runtime_error"),
        ("[1]    4242 IOT instruction (core dumped)  ./llama-bench -m a.gguf", "runtime_error"),
        ("run.sh: line 3: 4242 Aborted (core dumped) ./llama-bench -m a.gguf", "runtime_error"),
        ("zsh: segmentation fault  ./llama-bench -m a.gguf", "runtime_error"),
        ("C:\\src\\ggml.c:12: GGML_ASSERT(a) failed", "runtime_error"),
        ("GGML_ASSERT: ggml.c:12: a", "runtime_error"),
        ("CUDA error: an illegal memory access was encountered", "runtime_error"),
        ("bench-1  | ggml_vulkan: Device memory allocation of size 9 failed.", "out_of_memory"),
        ("0.01.005.779 E main: error: unable to load model", "load_error"),
        ("error: Insufficient Memory (00000008:kIOGPUCommandBuffer)", "out_of_memory"),
        ("  what():  vk::Queue::submit: ErrorDeviceLost", "hang"),
    ],
)
def test_a_programs_own_line_is_a_failure(line, status):
    text = f"It died:\n{table(RATES, finished=False)}{line}\n"
    assert rates(read(write("thread.md", text))) == [*BOTH_ROWS, (None, status, None)]


def test_a_failure_is_charged_to_its_own_run():
    sweep = (SAMPLES / "sweep-bench.log").read_text()
    rows = read(write("thread.md", f"{sweep}main: llama_decode() failed\n{table(RATES)}"))
    assert [(row.arm, row.status) for row in rows if row.status != "ok"] == [
        ("sweep-bench", "runtime_error")
    ]


def test_stderr_that_is_saved_after_the_results_still_counts():
    rows = read(write("a.log", as_jsonl([record()]) + "ggml_vulkan: No devices found.\n"))
    assert rates(rows) == [("pp512", "cpu_fallback", 800.5)]


def test_a_software_device_is_a_fallback_without_its_banner():
    [row] = read(write("a.jsonl", as_jsonl([record(gpu_info="llvmpipe (LLVM 19, 256 bits)")])))
    assert row.status == "cpu_fallback"


def test_whatever_is_skipped_is_named():
    rows, skipped = read_and_skipped(
        "| part | price |\n|---|---|\n| GPU | 9.99 |\n\n"
        '{"temperature": 0.5}\n\n'
        + table(RATES | {"warm": 1})
        + as_csv([record(avg_ts="1,229")]).replace("\r", "")
        + BANNER
    )
    assert rates(rows)[:2] == BOTH_ROWS
    assert [line.removeprefix("skipped part of thread.md: ")[:48] for line in skipped] == [
        "line 1 starts a table of no known kind.",
        "line 5 starts JSON of no known kind.",
        "line 11 names no test such as pp512.",
        "the results from line 14 on: line 15: avg_ts is ",
    ]


def test_a_table_is_a_copy_only_where_it_repeats_the_json():
    """As `-o json -oe md` interleaves them, then a run with other threads and the same rate."""
    header, rule, *lines = table(RATES, threads=8, finished=False).splitlines()
    first, second = (
        json.dumps(own, indent=2)
        for own in (record(rate=800.504, n_threads=8), record(0, 128, 40.25, n_threads=8))
    )
    log = f"[\n{header}\n{rule}\n{first}{lines[0]}\n,\n{second}{lines[1]}\n\n]\n"
    rows = read(write("a.log", log + table({"tg128": 40.25}, threads=4)))
    assert [(row.value, row.settings["n_threads"]) for row in rows] == [
        (800.504, 8),
        (40.25, 8),
        (40.25, 4),
    ]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: re.sub(r"^\| | \|$", "", text, flags=re.MULTILINE),
        lambda text: re.sub(r" \|$", "", text, flags=re.MULTILINE),
        lambda text: re.sub(r"\| ---.*\n", "", text),
        lambda text: text.replace(" | ", "|"),
        lambda text: text.replace("800.50", "**800.50**").replace("0.25 |", "0.25 (+4%) |"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.rstrip("| \n"),
        lambda text: text.replace("±", "&#177;").replace("pp512", "PP-512"),
        lambda text: re.sub("(?m)^(?=.)", "2025-01-01T10:00:00Z ", text),
    ],
    ids=itertools.count(),
)
def test_an_edited_table_reads_the_same(edit):
    rows = read(write("a.md", edit(table(RATES, finished=False, ot=r"ffn_(up|down)=CPU", fa=1))))
    assert rates(rows) == BOTH_ROWS
    assert {row.stddev for row in rows} == {0.25}
    assert rows[0].settings["tensor_buft_overrides"] == "ffn_(up|down)=CPU"


def test_gpus_name_arms_even_where_a_setting_differs_too():
    cuda = "ggml_cuda_init: found 1 CUDA devices:\n  Device 0: {}, compute capability 8.6\n"
    runs = (cuda.format(gpu) + table({"pp8": 1}, fa=fa) for fa, gpu in enumerate(["One", "Two"]))
    assert [row.arm for row in read(write("a.md", "".join(runs)))] == [
        "ROCm:gpu_info=One,flash_attn=0",
        "ROCm:gpu_info=Two,flash_attn=1",
    ]


def test_backends_that_name_different_gpus_get_a_note():
    write("a.md", BANNER + table(RATES) + vulkan("Other GPU") + table(RATES, backend="Vulkan"))
    [note] = read_sources([Path("a.md")], pytest.fail)[0].result.notes
    assert "ROCm on Some GPU; Vulkan on Other GPU" in note.text


def test_metal_and_mtl_are_one_arm():
    text = table({"pp8": 1}, backend="BLAS,Metal") + table({"tg8": 1}, backend="MTL,BLAS")
    assert {row.arm for row in read(write("a.md", text))} == {"Metal,BLAS"}


def test_the_forks_short_and_long_names_are_one_setting():
    [short] = read(write("a.md", table({"pp512": 1}, mla=3, rtr=1, ot="a")))
    [long] = read(write("a.json", record(mla_attn=3, repack=True, override_tensor="a")))
    assert len(short.settings.items() & long.settings.items()) == 6


@pytest.mark.parametrize("message", ["ggml_vulkan: Compiling shaders...", "=== Repacked 9 tensors"])
def test_a_message_that_runs_into_a_row_is_no_part_of_it(message):
    rows = read(write("a.md", table(RATES).replace("\n| tiny", f"\n{message}| tiny")))
    assert rates(rows) == BOTH_ROWS
    assert {row.case["model"] for row in rows} == {"tiny 1B Q4_0"}


def test_an_empty_model_is_the_one_above():
    text = table({"pp512": 1}, finished=False) + "| | | | | tg128 | 2.00 ± 0.25 |\n"
    assert {(row.case["model"], row.arm) for row in read(write("a.md", text))} == {
        ("tiny 1B Q4_0", "ROCm")
    }


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Benchmark 1: a\n  Time (mean ± σ):  1.0 s ± 0.1 s\n", "line 2 is in hyperfine's console"),
        ("Benchmark    Time    CPU   Iterations\nBM_a 1 ns 1 ns 9\n", "--benchmark_out"),
        ("Name (time in us)   Min   Max\ntest_a  1.5  2.5\n", "--benchmark-json"),
        ("command,mean,stddev\na,1.5,0.1\n,1.5,0.1\n", "line 3 holds totals"),
        (as_csv([record(), record(model_filename="", model_type="")]), "line 3 holds totals"),
        ("command,mean,stddev\n", "hyperfine has a header and no rows"),
    ],
)
def test_results_that_are_not_read_are_named(text, named):
    _, [skipped] = read_and_skipped(text + table(RATES))
    assert named in skipped


@pytest.mark.parametrize("spelling", ["2,048", "2.048", "2 048"])
def test_a_count_that_a_spreadsheet_grouped_is_the_same_setting(spelling):
    [row] = read(write("a.csv", as_csv([record(n_batch=spelling)])))
    assert row.settings["n_batch"] == 2048


def test_an_accent_is_one_name_however_it_is_composed():
    text = table({"pp8": 1}, model="caf\u00e9") + table({"tg8": 1}, model="cafe\u0301")
    assert {row.case["model"] for row in read(write("a.md", text))} == {"caf\u00e9"}
