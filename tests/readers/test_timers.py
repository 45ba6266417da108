"""hyperfine, Google Benchmark and pytest-benchmark."""

import json
import subprocess

import pytest

from orchestrator.errors import UsageError
from tests.foreign_files import SAMPLES, compared, read, result_of, write
from tests.support import call_cli, need_program

GOOGLE = (SAMPLES / "google-benchmark.json").read_text()


def google(*entries):
    return {"context": {}, "benchmarks": [{"time_unit": "ms"} | entry for entry in entries]}


def test_hyperfines_parameters_are_cases_in_its_json_and_its_csv():
    command = [need_program("hyperfine"), "-N", "--runs=2", "-L", "Version", "1.1,1.10"]
    command += ["--export-json=h.json", "--export-csv=h.csv", "true {Version}", "echo {Version}"]
    subprocess.run(command, check=True, capture_output=True)
    full, short = (result_of(name) for name in ("h.json", "h.csv"))
    for result in (full, short):
        assert [(row.case, row.baseline, row.arm) for row in result.comparisons] == [
            ({"Version": 1.1}, "true 1.1", "echo 1.1"),
            ({"Version": "1.10"}, "true 1.10", "echo 1.10"),
        ]
    assert [row.value for row in short.measurements] == [row.value for row in full.measurements]
    assert "no exit codes" in short.notes[-1].text


def test_hyperfines_old_parameter_has_no_name_and_no_secret_is_passed_on():
    result = {"command": "get --api-key made-up-value", "times": [1], "parameter": "9"}
    [row] = read(write("h.json", {"results": [result]}))
    assert row.case == {"parameter": 9}
    assert "made-up-value" not in row.arm


def test_hyperfines_primary_metric_gets_rows_of_its_own():
    report = json.loads((SAMPLES / "hyperfine-2.json").read_text())
    rows = read(write("h.json", report | {"primary_metric": "memory_peak_resident"}))
    assert [(row.metric, row.unit, row.value) for row in rows if row.arm == "old"] == [
        ("seconds", "s", 0.315),
        ("peak_memory_bytes", "B", 2**22),
    ]


def test_hyperfines_csv_need_not_hold_a_time():
    text = "command,memory_peak_resident_unit,memory_peak_resident_mean\na,MiB,2\n"
    assert [(row.metric, row.value) for row in read(write("h.csv", text))] == [
        ("peak_memory_bytes", 2**21)
    ]
    with pytest.raises(UsageError, match=r"line 2: .* unknown unit 'furlong'"):
        read(write("h.csv", text.replace("MiB", "furlong")))


def test_googles_repetitions_are_the_samples_of_one_row():
    [row] = [row for row in read(SAMPLES / "google-benchmark.json") if row.arm == "BM_Scan"]
    assert row.case == {"args": 1024}
    assert [*row.samples, row.stddev] == pytest.approx([840e-9, 846e-9, 876e-9, 19.2873e-9])


def test_googles_old_files_mark_aggregates_only_by_name():
    times = [("BM_a", 1), ("BM_a", 3), ("BM_a_mean", 2), ("BM_a_stddev", 1.4), ("BM_a_RMS", 9)]
    times += [("BM_b_mean", 5), ("BM_b_median", 4)]
    rows = read(write("g.json", google(*({"name": n, "real_time": t} for n, t in times))))
    assert [(row.arm, row.value) for row in rows] == [("BM_a", 0.002), ("BM_b", 0.005)]


def test_googles_names_and_counters_hide_no_field():
    entry = {"name": "Fix/Run_mean/8/repeats:1/threads:2", "run_type": "iteration", "real_time": 1}
    entry |= {"value": 7, "rate": float("nan"), "bytes_per_second": 2e9}
    [row] = read(write("g.json", google(entry)))
    assert (row.arm, row.case, row.value) == ("Fix/Run_mean", {"args": "8/threads:2"}, 0.001)
    assert row.figures == {"counter_value": 7, "gb_per_sec": 2}


def test_a_google_run_that_died_keeps_its_whole_rows_and_fails_a_gate(capsys):
    path = write("g.json", GOOGLE[: GOOGLE.index('"BM_Load"')].rpartition(",")[0])
    assert [(row.arm, row.status) for row in read(path)] == [
        ("BM_Scan", "ok"),
        ("BM_Sort", "ok"),
        ("Google Benchmark", "incomplete"),
    ]
    assert call_cli(capsys, "compare", SAMPLES / "google-benchmark.json", path, "--gate")[0] == 3


def test_what_a_google_benchmark_prints_does_not_end_its_json():
    text = GOOGLE.replace('},\n    {\n      "name": "BM_Sort', '}Sorting\n,\n{\n"name": "BM_Sort')
    assert text != GOOGLE
    assert len(read(write("g.json", text))) == 4


def test_a_benchmark_is_not_compared_with_one_that_has_other_arguments(capsys):
    plain, with_arguments = (google({"name": name, "real_time": 1}) for name in ("BM", "BM/8"))
    assert not compared(capsys, plain, with_arguments)


def test_pytests_tests_are_told_apart_by_file_and_their_objects_by_id():
    params = {"size": 8, "function": "UNSERIALIZABLE[<function quick at 0x7f00>]"}
    entries = [
        {"fullname": f"{file}::test_sort[quick-8]", "params": params, "stats": {"mean": 0.5}}
        for file in ("a.py", "b.py")
    ]
    assert [(row.arm, row.case) for row in read(write("p.json", {"benchmarks": entries}))] == [
        ("a.py::test_sort", {"size": 8, "id": "quick-8"}),
        ("b.py::test_sort", {"size": 8, "id": "quick-8"}),
    ]


def test_hyperfines_samples_in_another_unit_are_not_left_out():
    report = json.loads((SAMPLES / "hyperfine-2.json").read_text())
    report["results"][0]["measurements"][0]["time_wall_clock"]["unit"] = "millisecond"
    with pytest.raises(UsageError, match="time_wall_clock is in more than one unit"):
        read(write("h.json", report))
