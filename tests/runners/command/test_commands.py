"""The `command` runner and `ab`, on real processes."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import (
    ROOT,
    by_arm,
    call_cli,
    processes_with,
    read_journal,
    read_json,
    run_cli,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)

ONCE = ["plan.max_blocks=1", "plan.min_time_s=0", "plan.warmup=0", "plan.samples=1"]
HERE = ["tracking.enabled=false", "hydra.run.dir=run"]


def ab(capsys, *arguments):
    return call_cli(capsys, "ab", *ONCE, *HERE, *arguments)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def reporting(report):
    return shlex.join(["echo", json.dumps(report)])


def note_kinds():
    return {note["kind"] for note in read_json("run/result.json")["notes"]}


def test_ab_gives_a_verdict_and_is_stored_like_any_sweep():
    done = run_cli("ab", "sleep 0.08", "sleep 0.01", "--format", "json", "plan.min_time_s=0", *HERE)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result == read_json("run/result.json")
    [row] = result["comparisons"]
    assert (row["baseline"], row["arm"], row["verdict"]) == ("A", "B", "faster")
    assert result["measurements"][0]["value"] >= 0.08
    command = read_json("run/manifest.json")["command"]
    assert command[:4] == ["orchestrator", "ab", "sleep 0.08", "sleep 0.01"]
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
    cleanup = "sh -c 'echo begun >>log; sleep 0.5; echo done >>log'"
    with start_cli("ab", "true", "--cleanup", cleanup, *HERE) as process:
        wait_until(lambda: Path("log").exists())
        process.terminate()
        process.communicate()
    assert (process.returncode, Path("log").read_text().split()[-1]) == (143, "done")


def test_only_commands_can_warm_up_once(capsys):
    status, _, err = call_cli(capsys, "+sweep=gemv", "plan.warmup=once")
    assert (status, "'once' does not suit the runner" in err) == (2, True)


def test_time_and_memory_are_the_commands_own(capsys):
    hungry = python("import time\nx = b'x' * 200 * 2**20\nwhile time.process_time() < 0.1: pass")
    ab(capsys, "sleep 0.1", hungry)
    idle, busy = (row.figures for row in by_arm("run").values())
    assert idle["user_seconds"] + idle["system_seconds"] < 0.05
    assert busy["user_seconds"] + busy["system_seconds"] >= 0.09
    assert idle["peak_memory_bytes"] < 20 * 2**20
    assert 200 * 2**20 < busy["peak_memory_bytes"] < 240 * 2**20


def test_env_and_cwd_reach_the_command_and_braces_stay(capsys):
    Path("there").mkdir()
    ab(capsys, "--shell", "echo $WORD {word} '${x}' >out", "--env", "WORD=a=b", "--cwd", "there")
    assert Path("there/out").read_text() == "a=b {word} ${x}\n"


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("no-such-program", "load_error", "no executable 'no-such-program' on PATH"),
        ("sh -c 'echo sorry >&2; exit 3'", "runtime_error", "exit status 3"),
        ("sh -c 'kill -SEGV $$'", "runtime_error", "Segmentation fault"),
        ("sh -c 'kill -KILL $$'", "out_of_memory", "signal 9"),
        ("sleep 600", "timeout", "within 3 s"),
    ],
)
def test_a_failing_command_is_named_and_the_other_is_measured(capsys, command, status, cause):
    limit = ["--timeout", "3"] if status == "timeout" else []
    code, out, _ = ab(capsys, "true", command, *limit, "plan.retries=0")
    rows = by_arm("run")
    assert (code, rows["A"].status, rows["B"].status) == (0, "ok", status)
    assert cause in rows["B"].cause
    assert cause in out
    assert ("sorry" in command) == (rows["B"].excerpt == "sorry")


def test_cleanup_runs_after_a_failure_and_a_failing_prepare_is_named(capsys):
    status, _, _ = ab(capsys, "true", "--prepare", "false", "--cleanup", "touch cleaned")
    assert status == 1
    assert by_arm("run")["A"].cause == "its prepare command: exit status 1"
    assert Path("cleaned").exists()


def test_nothing_that_a_job_started_survives_it(capsys):
    stubborn = "trap '' TERM; setsid -f sleep 612.5; sleep 612.5"
    ab(capsys, "--shell", "sleep 612.5 &", stubborn, "--timeout", "3", "plan.retries=0")
    assert [row.status for row in by_arm("run").values()] == ["runtime_error", "timeout"]
    assert processes_with("612.5") == []


@pytest.mark.parametrize("start", ["sleep 613.5", "setsid env -i sleep 613.5"])
def test_a_server_that_prepare_starts_is_neither_timed_nor_refused(capsys, start):
    prepare = ["--prepare", f"{start} & echo $! >pid"]
    ab(capsys, "--shell", "kill -0 $(cat pid)", *prepare, "plan.samples=2")
    assert by_arm("run")["A"].status == "ok"
    assert "background" not in note_kinds()
    assert processes_with("613.5") == []


@pytest.mark.parametrize(
    "detached",
    ["./work &", "(./work &) >/dev/null 2>&1", "setsid -f env -i ./work"],
)
def test_work_in_the_background_is_timed(capsys, detached):
    write_script("work", "sleep 0.1; echo done >>log")
    ab(capsys, "--shell", detached, "plan=random", *ONCE)
    assert by_arm("run")["A"].value >= 0.1
    assert Path("log").read_text() == "done\n"
    assert "background" in note_kinds()


def test_memory_in_the_background_counts(capsys):
    hungry = python("x = b'x' * 50 * 2**20")
    ab(capsys, "--shell", f"{hungry} &", "true", "--metric", "peak_memory_bytes")
    detached, small = (row.value for row in by_arm("run").values())
    assert detached > 50 * 2**20 > 5 * 2**20 > small


def test_leftovers_that_are_no_part_of_the_work_can_be_ended(capsys):
    ab(capsys, "--shell", "sleep 614.5 &", "--leftovers", "end")
    assert by_arm("run")["A"].status == "ok"
    assert processes_with("614.5") == []


def test_output_of_any_size_is_streamed():
    flood = "head -c 400000000 /dev/zero; head -c 400000000 /dev/zero >&2"
    inner = ["ab", "--shell", flood, "--output", "log", *ONCE, "plan.order=random", *HERE]
    outer = shlex.join([sys.executable, "-m", "orchestrator", *inner])
    # An orchestrator measures another, which also shows that it does not wait for its own lock.
    done = run_cli("ab", outer, *ONCE, "plan.order=random", HERE[0], "hydra.run.dir=outer")
    assert done.returncode == 0, done.stdout
    assert by_arm("outer")["A"].figures["peak_memory_bytes"] < 300 * 2**20
    assert [log.stat().st_size for log in Path("run/logs").iterdir()] == [16 * 2**20] * 2


def test_a_program_can_report_its_own_samples_and_stages(capsys):
    slow = reporting({"samples": [0.301, 0.303, 0.302], "stages": {"x": [0.2] * 3, "y": [0.102]}})
    quick = reporting({"stages": {"x": [0.05], "y": [0.101]}})
    ab(capsys, "--timing", "reported", "--shell", f"echo banner; {slow}; echo", quick)
    rows = read_json("run/result.json")["comparisons"]
    assert {row["stage"]: row["speedup"] for row in rows} == pytest.approx(
        {None: 2, "x": 4, "y": 102 / 101}
    )
    assert read_journal("run")[0]["resolution"] == 0.001


@pytest.mark.parametrize(
    "line",
    [
        "",
        "12 ms",
        "[1]",
        '{"seconds": 0}',
        '{"seconds": NaN}',
        '{"seconds": "1"}',
        '{"samples": []}',
        "{}",
    ],
)
def test_a_bad_report_says_what_was_expected(capsys, line):
    ab(capsys, "--timing", "reported", shlex.join(["echo", line]))
    row = by_arm("run")["A"]
    assert row.status == "runtime_error"
    assert '{"seconds": 0.012}' in row.cause


@pytest.mark.parametrize(
    "line",
    [
        '{"samples": [0.1, 1e308]}',
        '{"stages": {"load": [1e308], "run": [1e308]}}',
        '{"seconds": 0.1, "stages": {"load": [1e-320]}}',
        '{"seconds": 1e99999999999999999999}',
        '{"seconds": 1%s}' % ("0" * 400),
    ],
)
def test_an_impossible_time_costs_its_arm_alone(capsys, line):
    commands = [reporting({"seconds": 0.01}), shlex.join(["echo", line])]
    ab(capsys, "--timing", "reported", *commands)
    assert [row.status for row in by_arm("run").values()] == ["ok", "runtime_error"]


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


@pytest.mark.parametrize(
    "backend",
    [
        {"argv": ["./record", "{word}"]},
        {"argv": "./record {word}"},
        {"argv": "./record {word}", "shell": True},
        {"argv": './record "{word}"', "shell": True},
        {"argv": "./record '{word}'", "shell": True},
        {"argv": ["sh", "-c", "./record {word}"]},
        {"argv": "true", "prepare": "env bash -ec './record {word}'"},
    ],
)
def test_a_value_stays_one_argument_and_paths_follow_the_config(capsys, backend):
    word = 'it\'s; "two" $(touch injected) `x` words'
    write_script("conf/record", 'printf "%s|" "$@" >record.out')
    sweep = write_sweep(grid={"word": [word]}, backends={"a": {"runner": "command", **backend}})
    status, _, err = call_cli(capsys, *sweep, *ONCE, *HERE)
    assert status == 0, err
    assert Path("conf/record.out").read_text() == f"{word}|"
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
    status, _, err = call_cli(capsys, "-cd", folder, f"+sweep={name}", "plan.max_blocks=2", *HERE)
    assert status == 0, err
    rows = read_json("run/result.json")["comparisons"]
    assert {row["stage"] for row in rows} == stages
    assert all(row["speedup"] > 0 for row in rows)


@pytest.mark.parametrize(("printed", "tick"), [("0.010000", 1e-6), ("2", 1), ("1.5e-3", 1e-4)])
def test_the_last_printed_digit_is_the_timers_resolution(capsys, printed, tick):
    ab(capsys, "--timing", "reported", f"""echo '{{"seconds": {printed}}}'""", "plan=random")
    [job] = read_journal("run")
    assert job["resolution"] == pytest.approx(tick)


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
