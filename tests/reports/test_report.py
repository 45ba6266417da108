import csv
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console
from rich.text import Text

from orchestrator.analysis.matrix import build_matrix
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.analysis.source import Source
from orchestrator.reports.formats import FORMATS, print_matrix, print_source
from orchestrator.reports.headline import headline
from orchestrator.reports.terminal import print_result
from tests.foreign_files import CORPUS, needs_corpus, summary, table, write
from tests.support import call_cli, scripted_run

AWKWARD_NAMES = ["<script>alert(1)</script>", "a|b", "=1+1", "[red]x[/]", "*a* __b__ `c` \\"]


def report(capsys, *arguments):
    status, output, _ = call_cli(capsys, "report", *arguments)
    assert status == 0
    return output


def rendered_rows(markdown):
    """What a reader of the README sees in each cell. Markup in a cell fails the test."""
    rows, tokens = [], MarkdownIt("commonmark").enable("table").parse(markdown)
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "tr_open":
            rows.append([])
        elif before.type in ("td_open", "th_open") and token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            rows[-1].append("".join(child.content for child in token.children))
    return rows


def matrix(capsys, *arguments):
    return rendered_rows(report(capsys, "--matrix", "--format=markdown", *arguments))


def seconds(arm="a", case=None, value=0.01, **more):
    known = {"metric": "seconds", "unit": "s", "better": "lower", "status": "ok"}
    return Measurement(case=case or {}, arm=arm, value=value, **known, **more)


def drawn(*rows, width=100):
    console = Console(width=width)
    with console.capture() as capture:
        print_result(console, Result(name="x", measurements=list(rows)))
    return capture.get()


@pytest.fixture
def logs():
    write("logs/big-00001-of-00002__rocm.log", table({"pp512": 683.4, "tg128": 13.84}))
    write("logs/big-00001-of-00002__vulkan.log", table({"pp512": 509, "tg128": 13.76}))
    write("logs/big__metal.log", "main: error: failed to load model 'big.gguf'")
    write("logs/small__rocm.log", table({"pp512": 99}, finished=False) + "GPU Hang")
    write("logs/small__vulkan.log", table({"pp512": 90, "tg128": 4}))
    return "logs"


def test_the_matrix_has_cells_failures_leaders_and_ties(logs, capsys):
    assert matrix(capsys, logs) == [
        ["model", "rocm", "vulkan", "metal", "best pp", "best tg"],
        ["big", "683 pp / 13.8 tg", "509 pp / 13.8 tg", "⚠ load error", "rocm", "rocm (tie)"],
        ["small", "99 pp / ⚠ hang", "90 pp / 4.0 tg", "—", "rocm", "vulkan"],
    ]


def test_a_lead_inside_the_stated_deviation_is_a_tie(capsys):
    for backend, rate in (("x", 100), ("y", 110)):
        write(f"logs/m__{backend}.log", table({"pp512": rate}, deviation=8))
    assert matrix(capsys, "logs")[1][-1] == "y (tie)"


def test_a_fallback_to_the_cpu_never_leads(capsys):
    write("logs/m__x.log", "failed to initialize ROCm\n" + table({"pp512": 100}))
    write("logs/m__y.log", table({"pp512": 50}))
    assert matrix(capsys, "logs")[1] == ["m", "⚠ cpu fallback", "50 pp", "y"]


def test_prefixes_and_backends_choose_order_and_rename(logs, capsys):
    choices = ["--model=sm=Small 1B", "--model=big", "--backend=vulkan=RADV", "--backend=metal"]
    header, first, second = matrix(capsys, logs, *choices)
    assert header == ["model", "RADV", "metal", "best pp", "best tg"]
    assert (first[0], second[0], second[-1]) == ("Small 1B", "big", "RADV")


@pytest.mark.parametrize(("choice", "meant"), [("--model=bog", "big"), ("--backend=rocn", "rocm")])
def test_a_choice_that_matches_nothing_exits_2(logs, choice, meant, capsys):
    status, _, errors = call_cli(capsys, "report", logs, choice)
    assert status == 2
    assert f"Did you mean '{meant}'" in errors


def test_other_tests_get_rows_of_their_own(capsys):
    write("m__x.log", table({"pp512": 90, "pp1024": 80, "pp512 @ d64": 70, "tg32 @ d64": 6}))
    assert [row[1:3] for row in matrix(capsys, "m__x.log")[1:]] == [
        ["pp512", "90 pp"],
        ["pp1024", "80 pp"],
        ["pp512 @ d64 / tg32 @ d64", "70 pp / 6.0 tg"],
    ]


def test_the_matrix_keeps_unrounded_values_in_json_and_csv(logs, capsys):
    second = json.loads(report(capsys, logs, "--matrix", "--format=json"))["matrix"][1]
    assert second["cells"] == {"rocm": 13.84, "vulkan": 13.76, "metal": "load_error"}
    assert (second["best"], second["tied_with"]) == ("rocm", "vulkan")
    lines = report(capsys, logs, "--matrix", "--format=csv").splitlines()
    assert lines[2] == "big,tg128,13.84,13.76,load_error,rocm,vulkan"


def test_a_narrow_terminal_gets_the_matrix_a_backend_to_a_line(logs, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    lines = Text.from_ansi(report(capsys, logs, "--matrix")).plain.splitlines()
    assert "rocm     683 pp / 13.8 tg  best pp, best tg (tie)" in lines


def test_a_sweeps_matrix_takes_ties_from_its_verdicts(capsys):
    scripted_run(
        lambda case, arm: 1.0 if arm == "a" else case["b"], cases=({"b": 0.5}, {"b": 0.999})
    )
    assert [row[-1] for row in matrix(capsys, "run")] == ["best", "b", "b (tie)"]


@needs_corpus
def test_the_matrix_of_the_corpus_is_the_published_one(capsys):
    folder = CORPUS / "matrix-2025"
    header, *rows = matrix(capsys, folder / "results")
    found = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    oracle = list(csv.DictReader((folder / "oracle.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(oracle) == 50
    for cell in oracle:
        row = found[cell["model_prefix"]]
        expected = (
            f"⚠ {cell['error_kind']}" if cell["error_kind"] else "{pp} pp / {tg} tg".format(**cell)
        )
        assert row[cell["env"]].removesuffix(" error") == expected
        assert [row[f"best {k}"].split()[0] for k in ("pp", "tg")] == [
            cell["best_pp"],
            cell["best_tg"],
        ]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_name_stays_text(name, capsys):
    write("summary.json", summary((name, name, "tg1", 2), ("other", name, "tg1", 1)))
    assert matrix(capsys, "summary.json")[1][::2] == [name, name]
    plain = rendered_rows(report(capsys, "summary.json", "--format=markdown"))
    assert plain[1][:2] == [f"model={name}", name]
    assert f"model={name}" in report(capsys, "summary.json")
    for options in ([], ["--matrix"]):
        lines = report(capsys, "summary.json", "--format=csv", *options).splitlines()
        assert next(csv.DictReader(lines))["model"] == ("'=1+1" if name == "=1+1" else name)
        assert not any(cell.startswith("=") for row in csv.reader(lines) for cell in row)


def test_control_characters_in_a_name_do_not_reach_the_terminal(capsys):
    write("summary.json", summary(("m", "a\x1b]0;title\x07", "tg1", 2)))
    assert report(capsys, "summary.json").replace("\n", "").isprintable()


def test_a_run_is_reported_in_each_format_and_sorted_by_time(capsys):
    source = scripted_run(
        lambda case, arm: {"a": 2.0, "b": 1.0}[arm] * case["unit"], cases=({"unit": 3},)
    )
    text = report(capsys, "run", "--format=json")
    assert Result.model_validate_json(text) == source.result
    rows = list(csv.DictReader(report(capsys, "run", "--format=csv", "--sort=time").splitlines()))
    assert [(row["arm"], row["case.unit"], row["unit"], row["verdict"]) for row in rows] == [
        ("b", "3", "s", "faster"),
        ("a", "3", "s", ""),
    ]
    assert float(rows[0]["speedup"]) == pytest.approx(2)
    assert report(capsys, write("saved.json", text)) == report(capsys, "run")


def test_figures_of_commands_are_shown_only_while_they_fit():
    row = seconds(
        user_seconds=0.008, system_seconds=0.002, peak_memory_bytes=3 * 2**20, roofline_pct=61
    )
    assert drawn(row).splitlines()[3].split() == ["a", "10.0", "61%", "3.00", "8.00", "2.00"]
    assert drawn(row, width=24).splitlines()[3].split() == ["a", "10.0", "61%", "3.00"]


def test_a_long_name_is_folded_and_never_cut():
    lines = drawn(seconds("x" * 50), width=30).splitlines()
    assert max(map(len, lines)) <= 30
    assert "".join(lines[1:]).count("x") == 50


def test_paired_speedups_choose_the_leader_where_values_are_from_different_times():
    rows = [seconds("base", value=1.2), seconds("dropped", value=0.9), seconds("won", value=1.0)]
    known = {"case": {}, "baseline": "base", "metric": "seconds", "blocks": 5, "alpha": 0.05}
    comparisons = [
        Comparison(**known, arm=arm, speedup=speedup, verdict="faster", stop_reason=None)
        for arm, speedup in (("dropped", 1.1), ("won", 1.3))
    ]
    [row] = build_matrix(Result(name="x", measurements=rows, comparisons=comparisons)).rows
    assert (row.tests[0].leader.arm, row.tests[0].leader.tied_with) == ("won", None)


def test_an_arm_that_left_a_race_without_a_verdict_says_so(capsys):
    noise = random.Random(0)
    times = {"a": 1.0, "b": 0.5, "c": 1.0}
    scripted_run(
        lambda _, arm: times[arm] * noise.lognormvariate(0, 0.05),
        arms=list(times),
        plan={"race": True},
    )
    lines = report(capsys, "run").splitlines()
    assert [line[0] for line in lines if "undecided (dropped)" in line] == ["c"]


def test_the_headline_does_not_rank_challengers_of_different_baselines(capsys):
    for name, speed in (("one", 0.5), ("two", 0.8)):
        scripted_run(lambda _, arm, speed=speed: 1.0 if arm == "a" else speed, f"all/{name}")
    sentence = headline(Result.model_validate_json(report(capsys, "all", "--format=json")))
    assert sentence.startswith("b (one) is 2.00× as fast as a (one)")
    assert "fastest" not in sentence


def test_hosts_and_devices_are_shown_only_where_they_differ():
    first = seconds(case={"n": 1}, host="one", device="gpu")
    assert "one" not in drawn(first, seconds(case={"n": 2}, host="one", device="gpu"))
    text = drawn(first, seconds("b", {"n": 2}, host="two", device="other"))
    assert all(part in text for part in ("n=1 (on one)", "n=2 (on two)", "On other: b"))


def test_one_processor_under_two_names_is_not_named():
    text = drawn(seconds("a", device="cpu"), seconds("b", device="pthread-EPYC"))
    assert "cpu" not in text
    assert "EPYC" not in text


@pytest.mark.parametrize("format", FORMATS)
def test_a_multirun_whose_jobs_left_nothing_can_be_printed(format, capsys):
    source = Source("id", Path(), Result(name="empty", measurements=[]))
    print_matrix(source, build_matrix(source.result), format)
    print_source(source, format)
    assert ("empty" in capsys.readouterr().out) == (format != "csv")


def test_report_imports_nothing_heavy(logs):
    scripted_run(lambda case, arm: 1.0, "logs/run")
    program = (
        "import sys; from orchestrator.cli.main import main; assert main(['report', 'logs']) == 0;"
        "sys.exit(' '.join({'mlflow', 'matplotlib', 'scipy', 'hydra'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=Path.cwd()
    )
    assert done.returncode == 0, done.stderr
