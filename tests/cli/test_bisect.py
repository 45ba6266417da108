"""`bisect` and `--gate=bisect`, on real repositories whose program reports a set time."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from orchestrator.cli.main import main
from orchestrator.errors import UsageError
from orchestrator.revisions.git import Repository
from orchestrator.revisions.lineage import lineage
from orchestrator.runners.command.runner import CommandRunner
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.tracker import Tracker
from tests.git_support import Repo, reporting
from tests.support import (
    ORCHESTRATOR,
    ROOT,
    call_cli,
    line_count,
    read_json,
    start_cli,
    wait_until,
    write_sweep,
)
from tests.test_docs import shell_examples

QUIET = ["--timing=reported", "tracking.enabled=false"]
BUILD = ["--build", "test ! -e broken"]
BENCH = """#!/bin/sh
read value < value
echo '{"seconds": '$value'000, "metrics": {"recall": {"value": '$value'000, "better": "higher"}}}'
"""


@pytest.fixture(autouse=True)
def _own_cache(model_cache):
    """The checkouts go there too."""


def history(path, values, broken=()):
    """A commit for each value. None makes the program fail."""
    repo = Repo(path)
    commits = []
    for number, value in enumerate(values):
        (repo.path / "broken").unlink(missing_ok=True)
        files = {"bench": BENCH if value else "#!/bin/sh\nexit 1\n", "value": f"{value}\n"}
        files |= {"broken": ""} if number in broken else {}
        commits.append(repo.commit(files, f"change <b>{number}</b>"))
    return repo, commits


def bisect(capsys, repo, commits, *words, command=("./bench",)):
    ends = ["bisect", commits[0], commits[-1], "--repo", repo.path, "hydra.run.dir=run"]
    status, out, err = call_cli(capsys, *ends, *command, *QUIET, "--format=json", *words)
    assert out, err
    return status, json.loads(out)["bisection"]


def report(capsys, *words):
    return " ".join(call_cli(capsys, "report", "run", *words)[1].split())


@pytest.mark.usefixtures("plots")
def test_it_names_the_commit_past_those_that_fail_and_every_report_says_so(capsys, monkeypatch):
    logged = []
    monkeypatch.setattr(Tracker, "get_ready", lambda _: None)
    monkeypatch.setattr(Tracker, "finish", lambda _, source: not logged.append(record_of(source)))
    repo, commits = history("repo", [1.0] * 3 + [None] + [1.0] * 2 + [1.25] * 3, broken={4})
    head = repo.git("rev-parse", "HEAD")
    status, found = bisect(capsys, repo, commits, *BUILD, "tracking.enabled=true")
    assert (status, found["outcome"], found["culprits"]) == (0, "commit", [commits[6]])
    assert found["low"] < found["speedup"] == pytest.approx(0.8)
    assert found["speedup"] < found["high"]
    assert commits[4] in found["skipped"]
    assert found["steps"][-1]["commits"] == commits[5:7]
    assert sum(step["alpha"] for step in found["steps"]) <= 0.05
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (head, "")
    assert read_json("run/result.json")["bisection"] == found

    said = f"The slowdown came with {commits[6][:8]} (change <b>6</b>), which takes 1.25× as long"
    assert said in report(capsys)
    assert "the build of" in report(capsys)
    assert report(capsys, "--format=markdown").startswith("**Answer** - The slowdown came with")
    assert commits[6] in report(capsys, "--format=csv")
    page = Path("run/report.html").read_text()
    assert ("Commit by commit" in page, "<b>6" in page, "&lt;b&gt;6" in page) == (True, False, True)
    assert said in " ".join(call_cli(capsys, "report", "run/2")[1].split())
    assert call_cli(capsys, "report", "run", "--pairs")[0] == 2
    assert "holds only bisections" in call_cli(capsys, "history", "run")[2]
    assert "nothing to resume" in call_cli(capsys, "resume", "run")[2]

    parent = logged[0].parent
    assert (parent.tags["bisection.culprits"], parent.status) == (commits[6], "FINISHED")
    assert parent.metrics["bisection.speedup"] == pytest.approx(0.8)


def test_any_metric_and_a_gain(capsys):
    repo, commits = history("repo", [0.5, 0.5, 0.6, 0.6])
    _, found = bisect(capsys, repo, commits, "--metric=recall")
    assert (found["culprits"], found["speedup"]) == ([commits[2]], pytest.approx(1.2))
    assert f"The gain came with {commits[2][:8]}" in report(capsys)


def test_several_steps_and_a_range_are_said_plainly(capsys):
    repo, commits = history("repo", [1.0, 1.1, 1.1, None, 1.5])
    _, found = bisect(capsys, repo, commits)
    assert [change["culprits"] for change in found["changes"]] == [commits[3:], commits[1:2]]
    assert (found["outcome"], found["culprits"]) == ("several", commits[3:])
    assert "The slowdown came in 2 steps" in report(capsys)
    assert "within the 2 commits" in report(capsys)


def test_a_commit_that_its_runner_refuses_is_skipped_and_makes_a_range(capsys, monkeypatch):
    repo, commits = history("repo", [1.0, 1.0, 2.0])
    identify = CommandRunner.identify

    def refusing(runner, arm):
        if arm.settings.rev == commits[1]:
            raise UsageError("not this one")
        return identify(runner, arm)

    monkeypatch.setattr(CommandRunner, "identify", refusing)
    _, found = bisect(capsys, repo, commits)
    assert (found["outcome"], found["culprits"]) == ("range", commits[1:])
    assert "not this one" in report(capsys)
    assert "No one commit can be told" in report(capsys)
    monkeypatch.setattr(CommandRunner, "identify", identify)
    assert call_cli(capsys, "resume", "run", "--retry-failed")[0] == 0
    assert read_json("run/result.json")["bisection"]["culprits"] == commits[2:]


def test_ends_that_are_the_same_end_it_after_one_step(capsys):
    status, found = bisect(capsys, *history("repo", [1.0, 2.0, 1.0]))
    assert (status, found["outcome"], found["culprits"], len(found["steps"])) == (0, "same", [], 1)
    assert "byte for byte" in report(capsys)


def test_an_end_that_fails_names_nothing_and_can_be_tried_again(capsys):
    repo, commits = history("repo", [1.0, 2.0])
    status, found = bisect(capsys, repo, commits, "--build", f"test -e {Path('tool').resolve()}")
    assert (status, found["outcome"], found["culprits"]) == (1, "failed", [])
    Path("tool").touch()
    assert call_cli(capsys, "resume", "run")[0] == 1
    assert call_cli(capsys, "resume", "run", "--retry-failed")[0] == 0
    assert read_json("run/result.json")["bisection"]["culprits"] == commits[1:]


def test_more_time_goes_on_where_the_budget_ended(capsys):
    repo, commits = history("repo", [1.0, 2.0])
    assert bisect(capsys, repo, commits, "--budget=0.000001")[1]["outcome"] == "undecided"
    assert "--more" in report(capsys)
    assert call_cli(capsys, "resume", "run", "--more", "600")[0] == 0
    assert read_json("run/result.json")["bisection"]["culprits"] == commits[1:]


def test_it_resumes_without_measuring_again(capsys):
    repo, commits = history("repo", [1.0, 1.0, 2.0, 2.0])
    here = Path.cwd()
    hold = f"if [ -d {here}/run/3 -a ! -e {here}/go ]; then touch {here}/held; sleep 600; fi"
    words = [
        commits[0],
        "main",
        "./bench",
        "--shell",
        "--prepare",
        hold,
        f"hydra.run.dir={here}/run",
    ]
    process = start_cli("bisect", *words, *QUIET, cwd=repo.path)
    wait_until(lambda: Path("held").exists() or process.poll() is not None)
    assert "being measured by another process" in call_cli(capsys, "resume", "run")[2]
    process.send_signal(signal.SIGINT)
    assert ("orchestrator resume" in process.communicate()[1], process.returncode) == (True, 130)
    assert "No commit is named yet" in report(capsys)
    before = [line_count(f"run/{step}/jobs.jsonl") for step in (1, 2)]
    Path("go").touch()
    repo.commit({"value": "9.0\n"})
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert [line_count(f"run/{step}/jobs.jsonl") for step in (1, 2)] == before
    assert read_json("run/result.json")["bisection"]["culprits"] == [commits[2]]


def test_of_a_sweeps_cases_it_follows_the_one_that_lost(capsys):
    repo = Repo("repo")
    script = "#!/bin/sh\nread value < $1\necho '{\"seconds\": '$value'000}'\n"
    values = [("1.0", "1.0"), ("0.5", "1.0"), ("0.5", "1.2"), ("0.5", "1.2")]
    commits = [repo.commit({"bench": script, "a": f"{a}\n", "b": f"{b}\n"}) for a, b in values]
    backend = {"runner": "command", "argv": "./bench {file}", "timing": "reported"}
    sweep = write_sweep(
        backends={"mine": backend | {"repo": str(repo.path)}},
        grid={"file": ["a", "b"]},
        vary={"rev": ["main", "."]},
        plan={"samples": 1, "warmup": 0, "min_time_s": 0},
    )
    status, _, err = call_cli(capsys, "bisect", commits[0], "main", *sweep, "hydra.run.dir=run")
    assert status == 0, err
    assert read_json("run/result.json")["bisection"]["culprits"] == [commits[2]]
    assert "This follows mine on file=b. The ends differ on 2 of the 2" in report(capsys)


def test_first_parents_are_followed_unless_good_is_on_the_side(capsys):
    repo, [root] = history("repo", [1.0])
    repo.git("checkout", "-qb", "side")
    side = [repo.commit({"other": "1"}), repo.commit({"value": "2.0\n"})]
    repo.git("checkout", "-q", "main")
    trunk = repo.commit({"trunk": "1"})
    repo.git("merge", "-q", "--no-edit", "side")
    merge, tip = repo.git("rev-parse", "HEAD"), repo.commit()

    def line(old, new):
        return [each["hash"] for each in lineage(Repository.holding(repo.path), old, new)]

    assert line(root, tip) == [root, trunk, merge, tip]
    assert line(side[0], tip) == [*side, merge, tip]
    with pytest.raises(UsageError, match="not an ancestor"):
        line(side[0], trunk)
    assert bisect(capsys, repo, [root, tip])[1]["culprits"] == [merge]
    assert f"with the merge {merge[:8]}" in report(capsys)
    assert f"{merge[:8]}^2" in report(capsys)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return history(tmp_path_factory.mktemp("three"), [1.0, 1.0, 2.0], broken={1})


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["main", "main~2", "./bench"], "Give the older commit first"),
        (["main", "main", "./bench"], "the same commit"),
        (["mian", "main", "./bench"], "Did you mean 'main'"),
        (["main~2", ".", "./bench"], "BAD must be a commit"),
        (["main~2", "main"], "one command in quotes, not 0"),
        (["main~2", "main", "./bench", "plan=sequential"], "interleaved"),
        (["main~2", "main", "./bench", "plan=bracket"], "at least 9"),
        (["main~2", "main", "./bench", "--metric=seconds", "--metric=cpu_seconds"], "follows one"),
        (["main~2", "main", "+sweep=gemv", "--shell"], "--shell is for a command"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(capsys, three, words, said):
    status, _, err = call_cli(capsys, "bisect", *words, "--repo", three[0].path)
    assert (status, said in err, Path("outputs").exists()) == (2, True, False), err


def test_too_many_commits_are_refused(capsys, three, monkeypatch):
    monkeypatch.setattr("orchestrator.revisions.lineage.MOST_COMMITS", 1)
    words = ["main", "./bench", "--repo", three[0].path, "dry_run=true"]
    assert call_cli(capsys, "bisect", "main~1", *words)[0] == 0
    status, _, err = call_cli(capsys, "bisect", "main~2", *words)
    assert (status, "over 1 commits lie between" in err) == (2, True), err


def test_too_many_cases_are_refused(capsys, three):
    words = ["main~2", "main", "./bench {n}", "--repo", three[0].path, "grid.n=range(65)"]
    status, _, err = call_cli(capsys, "bisect", *words)
    assert (status, "on at most 64" in err) == (2, True), err


def test_the_manuals_commands_are_taken(capsys):
    repo = Repo(".")
    shutil.copytree(ROOT / "examples/own_kernel", "examples/own_kernel")
    repo.git("tag", "v1.0", repo.commit())
    repo.commit()
    commands = [words[1:] for words in shell_examples() if words[1:2] == ["bisect"]]
    assert len(commands) >= 2
    for words in commands:
        status, out, err = call_cli(capsys, *words, "dry_run=true")
        assert (status, "It would bisect 1 commit" in out) == (0, True), err


def test_the_jobs_page_goes_from_the_slowdown_to_its_history(capsys, monkeypatch):
    repo = Repo("project")
    monkeypatch.chdir(repo.path)
    repo.write({"Makefile": "bench:\n\tcp source bench\n", ".gitignore": "outputs\n"})
    commits = [repo.commit({"source": reporting(value)}) for value in 2 * [1] + 7 * [1.5]]
    repo.git("tag", "v1.0", commits[0])
    repo.write({"source": reporting(2)})
    page = (ROOT / "docs/jobs/slow-commit.md").read_text().replace("\\\n", " ")
    answers = []
    for line in re.findall(r"^orchestrator (.*)", page, re.MULTILINE):
        status, out, _ = call_cli(capsys, *line.split(), *QUIET * ("./bench" in line))
        answers.append((status, " ".join(out.split())))
    assert [status for status, _ in answers] == [0, 3, 0, 0, 0]
    assert f"came with {commits[2][:8]}" in answers[0][1]
    assert f"Since {commits[2][:8]}" in answers[3][1]


def test_a_dry_run_builds_nothing(capsys, three):
    words = ["main~2", "main", "./bench", "--build", "false", "--repo", three[0].path]
    status, out, _ = call_cli(capsys, "bisect", *words, "dry_run=true")
    assert (status, "2 commits" in out, Path("outputs").exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--rev=main", "--rev=main~2"], 0),
        (["--rev=main~2", "--rev=main"], 3),
        (["--rev=main~2", "--rev=main~1", *BUILD], 125),
        (["--rev=main~1", "--rev=main~2", "--rev=main", *BUILD], 125),
        (["--rev=main~2", "--rev=main", "plan.max_blocks=1"], 125),
        (["--rev=main", "--rev=main~2", "plan=sequential"], 125),
        (["--rev=main~2", "--rev=nothing"], 128),
        (["--no-such-option"], 128),
    ],
)
def test_the_gate_blames_a_commit_only_for_a_verdict(three, words, status):
    repo = ["--repo", str(three[0].path)]
    assert main(["ab", "./bench", *QUIET, *repo, *words, "--gate=bisect"]) == status


@pytest.mark.parametrize(("rev", "status"), [("main~1", 0), ("nothing", 128)])
def test_that_gate_can_be_written_in_two_words(three, rev, status):
    revs = ["--repo", str(three[0].path), "--rev=main~2", "--rev", rev]
    assert main(["ab", "./bench", *QUIET, *revs, "--gate", "bisect"]) == status


def test_a_sweeps_file_can_ask_for_that_gate():
    sweep = write_sweep(gate="bisect", backends={"a": {"runner": "no_such_runner"}})
    assert main(sweep) == 128


def test_git_bisect_run_finds_the_commit_with_that_gate():
    repo, commits = history("repo", [1.0, 2.0, 2.0])
    repo.git("bisect", "start", commits[-1], commits[0])
    ab = ["ab", "./bench", "--rev", commits[0], "--rev", "HEAD", *BUILD, *QUIET, "--gate=bisect"]
    command = ["git", "bisect", "run", *ORCHESTRATOR, *ab]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert f"{commits[1]} is the first bad commit" in done.stdout, done.stderr


def test_the_warning_of_a_failed_build_names_its_log_from_where_the_user_is(capsys):
    repo, commits = history("repo", [1.0, 1.0, 1.25], broken={1})
    ends = ["bisect", commits[0], commits[-1], "--repo", repo.path, "hydra.run.dir=run"]
    err = call_cli(capsys, *ends, "./bench", *QUIET, "--build", "echo oops; test ! -e broken")[2]
    [log] = re.findall(r"warning: the build of .* See (\S+)", err)
    assert Path(log).read_text() == "oops\n"
