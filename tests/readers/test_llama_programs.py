"""llama-batched-bench, llama-sweep-bench, llama-benchy and comparison tables."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from orchestrator.errors import UsageError
from orchestrator.runners.llama.models import Synthetic
from orchestrator.runners.llama.synthetic import write_once
from tests.foreign_files import SAMPLES, compared, rates, read, result_of, table, write
from tests.llama_support import build
from tests.support import ROOT, call_cli, wait_until

BATCHED = (SAMPLES / "batched-bench.log").read_text()
SWEEP = (SAMPLES / "sweep-bench.log").read_text()
LOADED = "llama_model_loader: loaded meta data with 9 key-value pairs and 9 tensors from {}.gguf\n"


def markdown(*rows):
    header, *body = (f"| {' | '.join(map(str, row))} |\n" for row in rows)
    return header + "|---" * len(rows[0]) + "|\n" + "".join(body)


@pytest.mark.usefixtures("model_cache")
@pytest.mark.parametrize("number", [5649, 9222])
@pytest.mark.parametrize("format", ["md", "jsonl"])
def test_the_log_of_a_real_batched_bench(number, format):
    tiny = yaml.safe_load((ROOT / "conf/models/tiny.yaml").read_text())["tiny"]["synthetic"]
    command = [Path(build(number)).with_name("llama-batched-bench"), "--output-format", format]
    command += ["-m", write_once(Synthetic(**tiny)), "-c", "512", "-t", "1"]
    # The program can exit before its logger has written, so it gets far more to do, and is stopped.
    command += ["-npp", "8", "-ntg", "4", "-npl", "1" + ",2" * 20_000]
    path, row = Path("a.log"), re.compile(rb'(?m)(?:^\| +8 \||"pp": 8).*\n')
    with path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as program:
        try:
            wait_until(lambda: len(row.findall(path.read_bytes())) > 1)
        finally:
            program.kill()
    path.write_bytes(path.read_bytes().rpartition(b"\n")[0] + b"\n")
    result = result_of("a.log")
    assert not result.notes
    assert {row.status for row in result.measurements} == {"ok"}
    cases = [(row.case["test"], row.case["concurrency"]) for row in result.measurements[:4]]
    assert cases == [("pp8", 1), ("tg4", 1), ("pp8", 2), ("tg4", 2)]


def test_batched_lines_that_share_a_test_are_cases_of_their_own():
    rows = read(write("a.log", BATCHED.replace("|   256 |     64 |    2 |", "| 512 | 64 | 1 |")))
    assert {row.arm for row in rows} == {"batched-bench"}
    assert rows[3].case == {"test": "tg64", "concurrency": 1, "n_prompt": 512, "n_gen": 64}
    assert rows[3].settings["n_ubatch"] == 512


def test_a_shared_prompt_is_another_case(capsys):
    assert not compared(capsys, BATCHED, BATCHED.replace("is_pp_shared = 0", "is_pp_shared = 1"))


def test_a_line_that_generates_nothing_gives_only_its_prompt():
    line = (SAMPLES / "batched-bench.jsonl").read_text().splitlines()[0]
    line = line.replace('"tg": 32', '"tg": 0').replace("48.854962", "-nan")
    assert rates(read(write("a.jsonl", line))) == [("pp128", "ok", 1361.702128)]


def test_each_sweep_has_the_model_and_settings_above_it():
    command = "$ ./llama-sweep-bench \\\n  --model /models/two.gguf -fa\n"
    other = SWEEP.replace("flash_attn = 1", "flash_attn = 0")
    rows = read(write("a.log", LOADED.format("one") + SWEEP + command + SWEEP + command + other))
    assert [(row.case["model"], row.arm) for row in rows[::6]] == [
        ("one", "sweep-bench:flash_attn=1"),
        ("two", "sweep-bench:flash_attn=1"),
        ("two", "sweep-bench:flash_attn=0"),
    ]


def test_a_log_that_names_no_model_is_compared_with_one_that_does(capsys):
    assert len(compared(capsys, LOADED.format("one") + SWEEP, SWEEP)) == 6
    assert not compared(capsys, LOADED.format("one") + SWEEP, LOADED.format("two") + SWEEP)


def test_a_sweeps_memory_columns_are_no_settings():
    columns = ["PP", "TG", "N_KV", "T_PP s", "S_PP t/s", "T_TG s", "S_TG t/s", "RSS", "GPU used"]
    text = markdown(columns, [8, 2, 0, 0.1, 80.25, 0.1, 20.25, 100.5, 200.5])
    assert [(row.value, row.settings) for row in read(write("a.md", text))] == [
        (80.25, {}),
        (20.25, {}),
    ]


def test_files_that_name_no_backend_are_told_apart_by_their_names():
    write("logs/main.log", SWEEP)
    write("logs/mine.log", SWEEP)
    arms = {row.arm for row in read("logs")}
    assert arms == {"sweep-bench:file=main.log", "sweep-bench:file=mine.log"}


def test_a_comparison_table_sets_each_line_against_its_own_baseline():
    result = result_of(SAMPLES / "compare-llama-bench.md")
    assert [(row.baseline, row.arm, round(row.speedup, 2)) for row in result.comparisons] == [
        ("master:n_ubatch=16", "wider-tiles:n_ubatch=16", 1.10),
        ("master:n_ubatch=512", "wider-tiles:n_ubatch=512", 1.06),
        ("master:n_ubatch=512", "wider-tiles:n_ubatch=512", 0.99),
    ]
    assert {row.verdict for row in result.comparisons} == {"unpaired"}


def test_a_comparison_table_joins_llama_benchs_own():
    columns = ["Model", "FlashAttention", "Test", "t/s a", "t/s b", "Speedup"]
    row, _ = read(write("a.md", markdown(columns, ["m Q4_K_M", "Yes", "tg8@d16", 1.25, 2.5, 2])))
    [own] = read(write("b.md", table({"tg8 @ d16": 1}, "m Q4_K - Medium", finished=False, fa=1)))
    assert (row.case, row.settings) == (own.case, own.settings)


def test_a_table_made_by_hand_may_have_more_arms_and_gaps():
    columns = ["test", "main t/s", "t/s (PR 12)", "t/s, other", "t/s diff"]
    text = markdown(columns, ["pp8", "10.5", "12.5 (+19%)", "OOM", 2], ["tg8", "3.5", "-", "", ""])
    assert [(row.arm, row.value, row.stddev, row.status) for row in read(write("a.md", text))] == [
        ("main", 10.5, None, "ok"),
        ("PR 12", 12.5, None, "ok"),
        ("other", None, None, "incomplete"),
        ("main", 3.5, None, "ok"),
    ]


@pytest.mark.parametrize(
    ("unit", "metric", "value"),
    [
        ("TFLOPS", "gflops", 2500),
        ("MFLOPS", "gflops", 0.0025),
        ("Bandwidth (GB/s)", "gb_per_sec", 2.684355),
    ],
)
def test_a_comparison_of_operations_uses_this_programs_letters_and_units(unit, metric, value):
    columns = ["Backend", "GGML op", "Op parameters", f"{unit} a", f"{unit} x/b", "Speedup"]
    text = markdown(columns, ["Metal", "MUL_MAT", "m=64,n=1,bs=[1,1]", 2.5, 5.25, 2.1])
    first, second = read(write("a.md", text))
    assert first.case == {"op": "MUL_MAT", "m": 1, "n": 64, "bs": "[1,1]"}
    assert (first.metric, first.better, second.arm) == (metric, "higher", "x/b")
    assert first.value == pytest.approx(value)


def test_benchys_deviation_is_that_of_its_samples_and_its_times_are_seconds():
    rate, ttft, *_ = read(SAMPLES / "llama-benchy.json")
    assert rate.stddev == pytest.approx(9.5 * 2**0.5)
    assert (ttft.metric, ttft.unit, ttft.better) == ("ttft_seconds", "s", "lower")
    assert [ttft.value, *ttft.samples] == pytest.approx([0.36165, 0.36065, 0.36265])


def test_benchys_formats_name_the_cache_filling_request_alike():
    report = json.loads((SAMPLES / "llama-benchy.json").read_text())
    report["benchmarks"][1] |= {"is_context_prefill_phase": True, "pp_throughput": None}
    text = markdown(["model", "test", "t/s"], [report["model"], "ctx_tg @ d2048 (c2)", 104.5])
    [row] = read(write("a.md", text))
    last = read(write("a.json", report))[-1]
    assert (last.case, last.value) == (row.case, row.value)
    assert row.case == {"model": report["model"], "test": "ctx_tg @ d2048", "concurrency": 2}


def test_a_total_over_several_requests_is_not_compared_with_one_request(capsys):
    text = markdown(["model", "test", "t/s (total)"], ["m", "tg32 (c4)", 104.5])
    assert not compared(capsys, table({"tg32": 30}, model="m"), text)


def test_the_matrix_keeps_metrics_apart(capsys):
    words = "report", SAMPLES / "llama-benchy.csv", "--matrix", "--format=json"
    matrix = json.loads(call_cli(capsys, *words)[1])["matrix"]
    assert [row["cells"]["llama-benchy"] for row in matrix] == [3276.8, 60.42, 0.3315]


@pytest.mark.parametrize("text", [SWEEP, BATCHED], ids=["sweep", "batched"])
def test_lines_without_their_header_are_known_by_their_arithmetic(text):
    whole, bare = (read(write("a.md", own)) for own in (text, text.split("\n", 4)[4]))
    assert [(row.case, row.value) for row in bare] == [(row.case, row.value) for row in whole]
    with pytest.raises(UsageError, match="a table of no known kind"):
        read(write("a.md", "| 512 | 128 | 0 | 0.412 | 1242.72 | 2.871 | 99.58 |\n"))


def test_batches_that_were_put_side_by_side_are_compared():
    columns = ["PP", "TG", "B", "N_KV", "S_TG t/s (one)", "S_TG t/s (two)", "Speedup"]
    result = result_of(write("a.md", markdown(columns, [8, 4, 2, 16, 1.25, 2.5, 2])))
    [row] = result.comparisons
    assert (row.baseline, row.arm, row.speedup) == ("one", "two", 2)
    assert row.case["shared_prompt"]  # 8 + 2 * 4 tokens of cache


@pytest.mark.parametrize(
    ("titles", "baseline", "speedup"),
    [
        (["Quant", "Task", "t/s (PR)", "t/s (main)"], "main", 0.5),
        (["Model", "Test", "t/s change", "t/s main"], "change", 2),
        (["Model", "Test", "t/s main", "t/s diffusion"], "main", 2),
    ],
)
def test_a_comparisons_baseline_is_the_tables_own(titles, baseline, speedup):
    text = markdown([*titles, "Speedup"], ["Q4_0", "pp8", 1.25, 2.5, speedup])
    [row] = result_of(write("a.md", text)).comparisons
    assert (row.case["model"], row.baseline, row.speedup) == ("Q4_0", baseline, speedup)
