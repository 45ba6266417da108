"""Each kind of backend runs its revision's own code, and a run records which that was."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.app.listener import Listener
from orchestrator.app.sweep import measure
from orchestrator.engine.builds import built
from orchestrator.engine.resume import rebuild_sweep
from orchestrator.engine.run import Run
from orchestrator.errors import UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.revisions.cache import cache_root
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from orchestrator.tracking.runs import record_of
from tests import llama_support
from tests.git_support import reporting
from tests.support import Unobserved, call_cli, default_config, need_program, read_json, write_sweep

QUIET = Listener(lambda _: None, lambda _: nullcontext(Unobserved()))
ONCE = {"order": "random", "max_blocks": 1, "samples": 1, "min_time_s": 0, "warmup": 0}
SELF_TIMED = {"runner": "command", "argv": "./bench", "timing": "reported"}
WORKLOAD = """
from orchestrator import Problem

def problem(rng, n: int):
    x = rng.standard_normal(n, "float32")
    return Problem({"x": x}, 2 * x)
"""


def measured(sweep, path="../run"):
    assert measure(Run(sweep, RunDirectory(Path(path).resolve()), [], QUIET.say), QUIET) is None
    return read_stored(Path(path))


def planned(**config):
    return build_sweep(default_config(**{"plan": ONCE} | config), Origin(launch_dir=Path.cwd()))


def test_ab_builds_everything_first_and_a_broken_commit_costs_its_arm(repo, capsys, tmp_path):
    def version(seconds):
        return {"source": reporting(seconds) + f"echo timed >> {tmp_path}/order\n"}

    good, broken = repo.commit(version(1)), repo.commit({"source": None})
    repo.write(version(2))
    build = f"echo built >> {tmp_path}/order; cp source bench"
    words = ["--rev", "main~", "--rev", "main", "--rev", ".", "--build", build, "./bench"]
    settings = ["--timing", "reported", "--wait", "tracking.enabled=false", "hydra.run.dir=run"]
    status, out, _ = call_cli(capsys, "ab", *words, *settings)
    assert status == 0
    assert "working tree takes 2.00× as long as main~" in " ".join(out.split())
    order = (tmp_path / "order").read_text().split()
    assert (order[:3], set(order[3:])) == (3 * ["built"], {"timed"})

    rows = read_json("run/result.json")["measurements"]
    assert [(row["commit"], bool(row["changes"]), row["status"]) for row in rows] == [
        (good, False, "ok"),
        (broken, False, "load_error"),
        (broken, True, "ok"),
    ]
    assert "source" in rows[1]["excerpt"]
    assert "source" in Path("run", rows[1]["cause"].split("See ")[1]).read_text()
    children = record_of(read_stored(Path("run"))).children
    stored = [(own.params["commit"], own.tags["mlflow.source.git.commit"]) for own in children]
    assert stored == [(commit, commit) for commit in (good, broken, broken)]


def test_a_resume_keeps_the_commits_and_the_working_tree_that_it_began_with(repo):
    repo.commit({"bench": reporting(1)})
    repo.write({"bench": reporting(2)})
    first = planned(backends={"a": SELF_TIMED}, vary={"rev": ["main", "."]}, plan={"max_blocks": 5})
    manifest = measured(first).runs[0].manifest
    journal = Path("../run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:4]))
    repo.commit({"bench": reporting(3)})
    shutil.rmtree(cache_root() / "builds")
    rows = measured(rebuild_sweep(manifest.config, manifest.origin)).result.measurements
    assert [(row.value, row.blocks) for row in rows] == [(1, 5), (pytest.approx(2), 5)]


def test_the_jobs_of_a_multirun_measure_one_commit_though_the_branch_moves(repo, capsys):
    older, commit = repo.commit(), repo.commit({"bench": reporting(1)})
    move = f"git -C {repo.path} update-ref refs/heads/main {older}"
    backends = {"a": SELF_TIMED | {"rev": "main", "build": move}}
    sweep = write_sweep(folder="../sweeps", backends=backends, plan=ONCE)
    assert call_cli(capsys, "-m", *sweep, "seed=1,2", "hydra.sweep.dir=../runs")[0] == 0
    rows = read_json("../runs/result.json")["measurements"]
    assert [(row["commit"], row["status"]) for row in rows] == 2 * [(commit, "ok")]
    [series] = json.loads(call_cli(capsys, "history", "../runs", "--format", "json")[1])["series"]
    assert [point["runs"] for point in series["points"]] == [["../runs/0", "../runs/1"]]


def test_kernels_and_functions_come_from_their_commits_and_the_workload_from_the_sweep(repo):
    need_program("cc")

    def version(factor):
        body = f"y[get_global_id(0)] = {factor} * x[get_global_id(0)];"
        return {
            "scale.in": f"kernel void scale(global const float *x, global float *y) {{ {body} }}",
            "src/scaling/__init__.py": "def scale(x, case): import factor; return factor.F * x\n",
            "scale.c": '#include "factor.h"\nvoid scale(const float *x, float *y, int n) '
            "{ for (int i = 0; i < n; i++) y[i] = F * x[i]; }",
            "factor.h": f"#define F {factor}\n",
            "src/factor.py": f"F = {factor}\n",
        }

    right, wrong = repo.commit(version(2)), repo.commit(version(3))
    repo.write({"work.py": WORKLOAD, "scale.in": None, "factor.py": "F = 4\n"})
    kernel = {"source": "scale.cl", "global_size": "n", "build": "cp scale.in scale.cl"}
    backends = {
        "kernel": {"runner": "opencl", **kernel},
        "native": {"runner": "c", "source": "scale.c"},
        "function": {"runner": "python", "function": "scaling:scale"},
    }
    config = {"workload": "work.py", "grid": {"n": 64}, "threads": 1, "cache": "warm"}
    sweep = planned(backends=backends, vary={"rev": [right, wrong]}, **config)
    assert [row.status for row in measured(sweep).result.measurements] == 3 * ["ok", "wrong_result"]


def test_a_file_that_a_commit_lacks_is_not_taken_from_the_working_tree(repo):
    repo.commit()
    repo.commit({"inner/bench": reporting(1)})
    repo.commit({"other": ""})
    backends = {"a": SELF_TIMED | {"cwd": "inner"}}
    result = measured(planned(backends=backends, vary={"rev": ["main", "main~", "main~2"]})).result
    assert [row.status for row in result.measurements] == ["ok", "ok", "load_error"]
    assert "there is no directory 'inner'" in result.measurements[2].cause
    assert [note.text.split(":")[1] for note in result.notes if note.kind == "same_files"] == [
        "rev=main~"
    ]


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("{repo}/prog", True),
        ("nice {repo}/prog", True),
        ("sh -c 'true; {repo}/prog'", True),
        ("prog", True),
        ("./prog", False),
        ("{repo}/harness", False),
        ("{installed}/prog", False),
    ],
)
def test_the_users_own_program_does_not_stand_in_for_the_revisions(
    repo, tmp_path, monkeypatch, line, is_refused
):
    repo.commit({"harness": "#!/bin/sh\n./prog\n"})
    installed, program = tmp_path / "installed", shutil.which("sync")
    installed.mkdir()
    for folder in (repo.path, installed):
        shutil.copy(program, folder / "prog")
    monkeypatch.setenv("PATH", str(installed), prepend=":")
    argv = line.format(repo=repo.path, installed=installed)
    backend = {"runner": "command", "argv": argv, "rev": "main", "build": f"cp {program} prog"}
    refusal = pytest.raises(UsageError, match=r"For the revision's, write \./prog")
    with (
        refusal if is_refused else nullcontext(),
        built(planned(backends={"a": backend}), tmp_path / "logs", QUIET.say) as (_, failures),
    ):
        assert failures == {}


def test_a_line_of_several_commands_is_not_said_to_run_the_same_files(repo):
    revs = [repo.commit({"bench": reporting(1) + comment}) for comment in ("", "# changed")]
    backends = {"a": SELF_TIMED | {"argv": "true && ./bench", "shell": True}}
    result = measured(planned(backends=backends, vary={"rev": revs})).result
    assert [row.status for row in result.measurements] == ["ok", "ok"]
    assert "same_files" not in [note.kind for note in result.notes]


def test_another_compiler_or_other_flags_make_another_build(repo, monkeypatch):
    repo.commit({"bin/cc": "#!/bin/sh\n"})
    monkeypatch.setenv("PATH", str(repo.path / "bin"), prepend=":")

    def entry():
        backend = SELF_TIMED | {"rev": "main", "build": "make"}
        return planned(backends={"a": backend}).arms[0].revision.entry

    first, again = entry(), entry()
    repo.write({"bin/cc": "#!/bin/sh\n# newer\n"})
    upgraded = entry()
    monkeypatch.setenv("CFLAGS", "-O0 -DOTHER")
    assert (first == again, len({first, upgraded, entry()})) == (True, 3)


def test_a_parameter_named_rev_keeps_its_meaning(repo):
    repo.write({"sorting.py": "def order(rev): return sorted(range(9), reverse=rev == 'yes')\n"})
    backends = {"a": {"runner": "python", "function": "sorting.py:order"}}
    arms = planned(backends=backends, vary={"rev": ["yes", "no"]}).arms
    assert [(arm.revision, arm.settings.arguments["rev"]) for arm in arms] == [
        (None, "yes"),
        (None, "no"),
    ]


def test_llama_bench_is_the_one_that_the_revision_builds(repo, model_cache):
    revs = [repo.commit({"release": llama_support.build(number)}) for number in (5649, 9222)]
    build = 'mkdir -p build/bin; ln -s "$(cat release)" build/bin/llama-bench'
    backend = llama_support.backend("build/bin/llama-bench", build=build)
    small = {"layers": 1, "embedding": 64, "feed_forward": 64, "heads": 2, "kv_heads": 2}
    models = {"small": {"synthetic": small | {"vocabulary": 512}}}
    sweep = planned(
        backends={"a": backend}, vary={"rev": revs}, models=models, shapes={"pp": {"n_prompt": 4}}
    )
    source = measured(sweep)
    assert [row.status for row in source.result.measurements] == ["ok", "ok"]
    assert len({arm.identity["binary_sha256"] for arm in source.runs[0].manifest.arms}) == 2
