"""The `command` runner and `ab`, on real processes."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.runners.command.job import CommandJob
from tests.runners.command.support import (
    HERE,
    LONGEST_LEFTOVERS,
    ONCE,
    ab,
    holding,
    note_kinds,
    python,
    reporting,
)
from tests.support import (
    ROOT,
    by_arm,
    call_cli,
    processes_with,
    read_journal,
    read_json,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)


@pytest.fixture
def hangs_time_out(monkeypatch):
    """Only a command with `sleep` in it runs out of time, and at once."""
    program = CommandJob.program

    def impatient(job):
        own = program(job)
        return replace(own, timeout_s=0.2) if "sleep" in " ".join(own.argv) else own

    monkeypatch.setattr(CommandJob, "program", impatient)


@pytest.fixture
def leftovers_have_time(monkeypatch):
    monkeypatch.setattr(LONGEST_LEFTOVERS, 300)


def test_ab_gives_a_verdict_and_is_stored_like_any_sweep(capsys):
    words = ["ab", *(reporting({"seconds": time}) for time in (0.0801, 0.0101))]
    status, out, err = call_cli(capsys, *words, "--timing=reported", "--format", "json", *HERE)
    assert status == 0, err
    result = json.loads(out)
    assert result == read_json("run/result.json")
    [row] = result["comparisons"]
    assert (row["baseline"], row["arm"], row["verdict"]) == ("A", "B", "faster")
    assert result["measurements"][0]["value"] == pytest.approx(0.0801)
    command = read_json("run/manifest.json")["command"]
    assert command[:4] == ["orchestrator", *words]
    assert command[-1].startswith("seed=")
    assert Path("run/report.html").is_file()


def test_a_backends_hooks_surround_each_job(capsys):
    hooks = {"prepare": "printf '(' >>log", "cleanup": "printf ')' >>log"}
    shared = {"runner": "command", "shell": True, **hooks}
    sweep = write_sweep(backends={name: shared | {"argv": f"printf {name} >>log"} for name in "ab"})
    call_cli(capsys, *sweep, *ONCE[:2], "plan.warmup=1", "plan.samples=2", *HERE)
    assert Path("conf/log").read_text() == "(aaa)(bbb)(bbb)(aaa)"


def test_the_hooks_of_ab_surround_each_execution(capsys):
    hooks = ["--prepare", "printf '(' >>log", "--cleanup", "printf ')' >>log"]
    counts = ["--warmup", "1", "plan.samples=2"]
    status, _, _ = ab(capsys, "--shell", "printf a >>log", "printf b >>log", *hooks, *counts)
    assert status == 0
    assert Path("log").read_text() == "".join(f"({name})" * 3 for name in "abba")
    assert {(len(job["warmup"]), len(job["samples"])) for job in read_journal("run")} == {(1, 2)}


def test_by_default_each_command_warms_up_once_and_prepare_precedes_every_execution(capsys):
    commands = ["printf a >>log", "printf b >>log", "--prepare", "printf . >>log"]
    call_cli(capsys, "ab", "--shell", *commands, "plan.max_blocks=2", *HERE)
    assert Path("log").read_text() in (".a.a.b.b.b.a" + end for end in (".a.b.b.a", ".b.a.a.b"))
    counts = [(len(job["warmup"]), len(job["samples"])) for job in read_journal("run")]
    assert counts == [(1, 1)] * 2 + [(0, 1)] * 6


def test_a_cleanup_that_a_signal_cuts_short_is_run_again():
    cleanup = "sh -c 'mkdir begun && sleep 600; echo done >>log'"
    with start_cli("ab", "true", "--cleanup", cleanup, *HERE) as process:
        wait_until(lambda: Path("begun").exists())
        process.terminate()
        process.communicate()
    assert (process.returncode, Path("log").read_text()) == (143, "done\n")


def test_only_commands_can_warm_up_once(capsys):
    status, _, err = call_cli(capsys, "+sweep=gemv", "plan.warmup=once")
    assert (status, "'once' does not suit the runner" in err) == (2, True)


def test_time_and_memory_are_the_commands_own(capsys):
    hungry = python("import time\nx = b'x' * 60 * 2**20\nwhile time.process_time() < 0.1: pass")
    ab(capsys, "sleep 0.1", hungry, "--runs=1")
    assert by_arm("run")["A"].value >= 0.1
    idle, busy = (row.figures for row in by_arm("run").values())
    assert idle["user_seconds"] + idle["system_seconds"] < 0.09
    assert busy["user_seconds"] + busy["system_seconds"] >= 0.09
    assert idle["peak_memory_bytes"] < 20 * 2**20
    assert 60 * 2**20 < busy["peak_memory_bytes"] < 80 * 2**20


def test_env_and_cwd_reach_the_command_and_braces_stay(capsys):
    Path("there").mkdir()
    ab(capsys, "--shell", "echo $WORD {word} '${x}' >out", "--env", "WORD=a=b", "--cwd", "there")
    assert Path("there/out").read_text() == "a=b {word} ${x}\n"


@pytest.mark.usefixtures("hangs_time_out")
def test_failing_commands_are_named_and_the_other_is_measured(capsys):
    failures = {
        "no-such-program": ("load_error", "no executable 'no-such-program' on PATH"),
        "sh -c 'echo sorry >&2; exit 3'": ("runtime_error", "exit status 3"),
        "sh -c 'kill -SEGV $$'": ("runtime_error", "Segmentation fault"),
        "sh -c 'kill -KILL $$'": ("out_of_memory", "signal 9"),
        "sleep 600": ("timeout", "within 300 s"),
    }
    code, out, _ = ab(capsys, "true", *failures, "--timeout", "300", "plan.retries=0")
    first, *others = by_arm("run").values()
    assert (code, first.status) == (0, "ok")
    for row, (status, cause) in zip(others, failures.values(), strict=True):
        assert (row.status, cause in row.cause, cause in out) == (status, True, True), row.cause
    assert [row.excerpt for row in others] == [None, "sorry", None, None, None]


def test_a_job_has_the_time_that_timeout_gives(capsys):
    ab(capsys, "sleep 600", "--timeout", "0.05", "plan.retries=0")
    assert by_arm("run")["A"].status == "timeout"


def test_cleanup_runs_after_a_failure_and_a_failing_prepare_is_named(capsys):
    status, _, _ = ab(capsys, "true", "--prepare", "false", "--cleanup", "touch cleaned")
    assert status == 1
    assert by_arm("run")["A"].cause == "its prepare command: exit status 1"
    assert Path("cleaned").exists()


@pytest.mark.usefixtures("hangs_time_out")
def test_nothing_that_a_job_started_survives_it(capsys):
    write_script("leaving", "sleep 612.5 &")
    stubborn = "trap '' TERM; setsid -f sleep 612.5; sleep 612.5"
    ab(capsys, "--shell", "./leaving", stubborn, "plan.retries=0")
    assert [row.status for row in by_arm("run").values()] == ["runtime_error", "timeout"]
    assert processes_with("612.5") == []


@pytest.mark.parametrize("start", ["sleep 613.5", "setsid env -i sleep 613.5"])
def test_a_server_that_prepare_starts_is_neither_timed_nor_refused(capsys, start):
    prepare = ["--prepare", f"{start} & echo $! >pid"]
    ab(capsys, "--shell", "kill -0 $(cat pid)", *prepare, "plan.samples=2")
    assert by_arm("run")["A"].status == "ok"
    assert "background" not in note_kinds()
    assert processes_with("613.5") == []


@pytest.mark.usefixtures("leftovers_have_time")
def test_work_in_the_background_is_timed(capsys, monkeypatch):
    monkeypatch.setattr("orchestrator.runners.command.job._NOTABLE_SHARE", 0)
    write_script("work", "while kill -0 $1; do sleep 0.01; done; sleep 0.1; echo done >>log")
    detached = ["./work $$ &", "(./work $$ &) >/dev/null 2>&1", "setsid -f env -i ./work $$"]
    ab(capsys, "--shell", *detached, "--runs=1")
    assert min(row.value for row in by_arm("run").values()) >= 0.1
    assert Path("log").read_text() == 3 * "done\n"
    assert [list(job["caveats"]) for job in read_journal("run")] == 3 * [["background"]]
    assert "background" in note_kinds()


@pytest.mark.usefixtures("leftovers_have_time")
def test_memory_in_the_background_counts(capsys):
    ab(capsys, "--shell", f"{holding(20)} &", "true", "--metric", "peak_memory_bytes")
    detached, small = (row.value for row in by_arm("run").values())
    assert detached > 20 * 2**20 > 5 * 2**20 > small


def test_leftovers_that_are_no_part_of_the_work_can_be_ended(capsys):
    ab(capsys, "--shell", "sleep 614.5 &", "--leftovers", "end")
    assert by_arm("run")["A"].status == "ok"
    assert processes_with("614.5") == []


def test_output_of_any_size_is_streamed(capsys):
    flood = "head -c 100000000 /dev/zero; head -c 100000000 /dev/zero >&2"
    # Its parent is the supervisor, through which all output goes.
    line = f"{flood}; grep VmHWM /proc/$PPID/status >peak"
    ab(capsys, "--shell", line, "--output", "log", "--runs=1")
    assert int(Path("peak").read_text().split()[1]) < 50 * 2**10
    assert [log.stat().st_size for log in Path("run/logs").iterdir()] == [16 * 2**20] * 2


def test_an_orchestrator_that_is_measured_does_not_wait_for_the_lock(capsys):
    code = """from pathlib import Path
from orchestrator.engine import locks
with locks.hold({"cpu"}, Path("inner"), exit): pass"""
    ab(capsys, shlex.join([sys.executable, "-c", code]), "--runs=1")
    assert by_arm("run")["A"].status == "ok"


def test_a_program_can_report_its_own_samples_and_stages(capsys):
    slow = reporting({"samples": [0.301, 0.303, 0.302], "stages": {"x": [0.2] * 3, "y": [0.102]}})
    quick = reporting({"stages": {"x": [0.05], "y": [0.101]}})
    ab(capsys, "--timing", "reported", "--shell", f"echo banner; {slow}; echo", quick)
    rows = read_json("run/result.json")["comparisons"]
    assert {row["stage"]: row["speedup"] for row in rows} == pytest.approx(
        {None: 2, "x": 4, "y": 102 / 101}
    )
    assert read_journal("run")[0]["resolution"] == 0.001


def test_a_bad_report_or_an_impossible_time_costs_its_arm_and_says_what_was_expected(capsys):
    lines = [
        "",
        "12 ms",
        "[1]",
        '{"seconds": 0}',
        '{"seconds": NaN}',
        '{"seconds": "1"}',
        '{"samples": []}',
        "{}",
    ]
    impossible = [
        '{"samples": [0.1, 1e308]}',
        '{"stages": {"load": [1e308], "run": [1e308]}}',
        '{"seconds": 0.1, "stages": {"load": [1e-320]}}',
        '{"seconds": 1e99999999999999999999}',
        '{"seconds": 1%s}' % ("0" * 400),
    ]
    commands = [shlex.join(["echo", line]) for line in (*lines, *impossible)]
    ab(capsys, "--timing", "reported", reporting({"seconds": 0.01}), *commands, "plan.retries=0")
    first, *others = by_arm("run").values()
    assert [row.status for row in (first, *others)] == ["ok", *len(commands) * ["runtime_error"]]
    assert [r.cause for r in others[: len(lines)] if '{"seconds": 0.012}' not in r.cause] == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["cat x | wc -l"], "--shell"),
        (["FOO=1 true"], "--shell"),
        (["echo 'oops"], "No closing quotation"),
        (["ls $HOME"], "--shell"),
        (["wc *.txt"], "--shell"),
        (["true", "plan=randum"], "'random'"),
        (["true", "sead=1"], "'seed'"),
        (["true", "seed.x=1"], "no keys under it"),
        (["true", "true", "-n", "v1.2", "-n", "v1_2"], "--name"),
        (["echo caf\udce9"], "not UTF-8"),
        ([""], "empty"),
        (["true", "--cwd", "nowhere"], "no directory 'nowhere'"),
        (["true", "--env", "FOO"], "NAME=VALUE"),
        (["true", "-n", "x", "-n", "y"], "--name"),
        (["true", "plan.max_block=3"], "'max_blocks'"),
        (["true", "--timeout", "soon"], "plan.timeout_s"),
        ([], "from 1 to 26 commands"),
        (27 * ["true"], "from 1 to 26 commands"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing(capsys, arguments, expected):
    status, _, err = ab(capsys, *arguments)
    assert status == 2
    assert expected in err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("gate", "seconds", "status"),
    [
        ("--gate", 0.2001, 3),
        ("--gate", 0.0501, 0),
        ("--gate=strict", 0.0501, 0),
        ("seed=1", 0.2001, 0),
    ],
)
def test_the_gate_fails_on_a_slower_command(capsys, gate, seconds, status):
    commands = [reporting({"seconds": time}) for time in (0.1001, seconds)]
    assert ab(capsys, gate, *commands, "--timing", "reported", "plan.max_blocks=3")[0] == status


def test_a_stored_run_is_never_overwritten(capsys):
    ab(capsys, "true")
    journal = Path("run/jobs.jsonl").read_bytes()
    status, _, err = ab(capsys, "true")
    assert (status, Path("run/jobs.jsonl").read_bytes()) == (2, journal)
    assert "already holds a run" in err


def test_a_value_stays_one_argument_and_paths_follow_the_config(capsys):
    forms = [
        {"argv": ["./record", "{word}"]},
        {"argv": "./record {word}"},
        {"argv": "./record {word}", "shell": True},
        {"argv": './record "{word}"', "shell": True},
        {"argv": "./record '{word}'", "shell": True},
        {"argv": ["sh", "-c", "./record {word}"]},
        {"argv": "true", "prepare": "env bash -ec './record {word}'"},
    ]
    word = 'it\'s; "two" $(touch injected) `x` words'
    write_script("conf/record", '{ printf "%s|" "$@"; echo; } >>record.out')
    backends = {f"form{n}": {"runner": "command", **form} for n, form in enumerate(forms)}
    sweep = write_sweep(grid={"word": [word]}, backends=backends)
    status, _, err = call_cli(capsys, *sweep, *ONCE, "plan.order=random", *HERE)
    assert status == 0, err
    assert Path("conf/record.out").read_text().splitlines() == len(forms) * [f"{word}|"]
    assert not Path("conf/injected").exists()


@pytest.mark.parametrize("group", ["grid", "vary"])
def test_a_value_that_no_command_uses_is_refused(capsys, group):
    backends = {"a": {"runner": "command", "argv": "gzip -{levl}"}}
    status, _, err = call_cli(capsys, *write_sweep(backends=backends, **{group: {"level": [1, 9]}}))
    assert status == 2
    assert "levl" in err


@pytest.mark.parametrize(
    ("name", "stages"), [("compress", {None}), ("stages", {None, "split", "count"})]
)
def test_the_examples_run(capsys, name, stages):
    folder = ROOT / "examples" / "commands"
    status, _, err = call_cli(
        capsys, "-cd", folder, f"+sweep={name}", *ONCE, "plan.order=random", *HERE
    )
    assert status == 0, err
    rows = read_json("run/result.json")["comparisons"]
    assert {row["stage"] for row in rows} == stages
    assert all(row["speedup"] > 0 for row in rows)


def test_the_last_printed_digit_is_the_timers_resolution(capsys):
    commands = [f"""echo '{{"seconds": {printed}}}'""" for printed in ("0.010000", "2", "1.5e-3")]
    ab(capsys, "--timing", "reported", *commands, "plan=random")
    ticks = {job["arm"]: job["resolution"] for job in read_journal("run")}
    assert ticks == pytest.approx({"A": 1e-6, "B": 1, "C": 1e-4})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "backends: {a: {runner: command, argv: [chmod, 0755, x]}}",
            "reads 0755 in `backends.a.argv` as 493",
        ),
        (
            "backends: {a: {runner: command, argv: [tool, on]}}",
            "reads on in `backends.a.argv` as true",
        ),
        ("grid: {python: [3.9, 3.10]}", "reads 3.10 in `grid.python` as 3.1"),
        ("backends: {a: {runner: command, argv: 'ls ${HOME}'}}", "${oc.env:HOME}"),
    ],
)
def test_a_word_that_yaml_would_change_is_refused(capsys, line, expected):
    sweep = write_sweep()
    Path("conf/sweep/mine.yaml").write_text(line)
    for mode in ([], ["-m"]):
        status, _, err = call_cli(capsys, *mode, *sweep)
        assert status == 2
        assert expected in err
