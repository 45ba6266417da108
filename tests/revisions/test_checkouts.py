"""What a revision's folder holds, and what becomes of the cache."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from orchestrator.engine.builds import built
from orchestrator.errors import UsageError
from orchestrator.revisions import working_tree
from orchestrator.revisions.cache import Entry, cache_root
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from tests.git_support import Repo
from tests.support import call_cli, default_config, processes_running, start_cli, wait_until


def sweep_at(*revs, config=None, origin=None, **settings):
    backends = {"a": {"runner": "command", "argv": "true", **settings}}
    raw = default_config(backends=backends, **{"vary": {"rev": list(revs)}} | (config or {}))
    return build_sweep(raw, origin or Origin(launch_dir=Path.cwd()))


@contextmanager
def provided(sweep):
    with built(sweep, cache_root().parent / "logs", lambda _: None) as own:
        yield own


def folders(sweep):
    with provided(sweep) as (ready, failures):
        assert failures == {}
        return [Path(arm.settings.cwd) for arm in ready.arms]


def files_in(folder, with_git=False):
    paths = (path for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    return {
        str(path.relative_to(folder)): f"-> {path.readlink()}"
        if path.is_symlink()
        else path.read_bytes().decode("latin1")
        for path in paths
        if with_git or ".git" not in path.parts
    }


def test_the_working_tree_is_copied_as_it_is_and_the_repository_is_not_touched(repo):
    first = {"kept": "1", "edited": "1", "gone": "1", "dir/x": "1", ".gitignore": "*.o\n"}
    repo.commit(first)
    repo.write({"edited": "staged", "new é\n*": "#!new", "x.o": "ignored", "gone": None})
    repo.git("add", "edited")
    repo.write({"edited": "2", "dir/x": None, "outputs/mlflow.db": "", "../beside/x": "theirs"})
    repo.write({"run/manifest.json": "", "run/jobs.jsonl": "", "run/logs/a": ""})
    Path("dir").rmdir()
    Path("dir").symlink_to(repo.path.parent / "beside")
    before = files_in(repo.path, with_git=True)
    sweep = sweep_at("HEAD", ".", build="echo made > made")
    assert files_in(repo.path, with_git=True) == before

    repo.write({"edited": "too late"})
    before = files_in(repo.path, with_git=True)
    head, tree = folders(sweep)
    assert files_in(repo.path, with_git=True) == before
    assert files_in(head) == first | {"made": "made\n"}
    assert files_in(tree) == {
        "kept": "1",
        "edited": "2",
        "new é\n*": "#!new",
        ".gitignore": "*.o\n",
        "dir": f"-> {repo.path.parent}/beside",
        "made": "made\n",
    }
    assert os.access(tree / "new é\n*", os.X_OK)
    assert len(str(head)) == len(str(tree))


def test_a_build_is_made_once_for_each_commit_content_and_command(repo, tmp_path):
    commit = repo.commit({"f": "1"})
    build = f"echo >> {tmp_path}/builds"

    def count(*revs, build=build):
        folders(sweep_at(*revs, build=build))
        return len((tmp_path / "builds").read_text())

    assert count("main", commit[:7], ".") == 1  # a clean working tree is its commit
    assert count("HEAD", build=f"{build}; true") == 2
    repo.write({"f": "2"})
    assert count(".") == 3
    os.utime("f", (1, 1))
    assert count(".", "main") == 3
    repo.write({"f": "3"})
    assert count(".") == 4


def test_a_dry_run_names_the_commits_and_writes_nothing(repo, capsys):
    commit = repo.commit({"f": "1"})
    repo.write({"f": "2"})
    words = ["--rev", "main", "--rev", ".", "--build", "make", "./built-later", "dry_run=true"]
    status, out, _ = call_cli(capsys, "ab", *words)
    assert status == 0
    assert f"at the working tree ({commit[:8]}+), to be built" in out
    assert not cache_root().exists()


def test_submodules_are_at_their_recorded_commits_or_as_they_are_in_the_working_tree(
    repo, tmp_path, monkeypatch
):
    inner, library = Repo(tmp_path / "inner"), Repo(tmp_path / "library")
    inner.commit({"i": "1"})
    library.git("submodule", "add", "../inner", "inner")
    library.commit({"l": "1"})
    repo.git("submodule", "add", "--name", "other name", "../library", "lib")
    repo.git("submodule", "update", "--init", "--recursive")
    old = repo.commit()
    Repo("lib").commit({"l": "2"})  # which its origin lacks
    repo.commit()
    repo.write({"lib/inner/i": "edited", "lib/new": "untracked"})

    def contents(*revs):
        own = map(files_in, folders(sweep_at(*revs)))
        return [[text for name, text in sorted(f.items()) if "." not in name] for f in own]

    assert contents(old, "HEAD", ".") == [["1", "1"], ["1", "2"], ["edited", "2", "untracked"]]

    # In a clone without them they are fetched, and one that cannot be costs only its arm.
    repo.git("clone", "-q", repo.path, "../clone")
    monkeypatch.chdir("../clone")
    shutil.rmtree(cache_root())
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert contents(old) == [["1", "1"]]
    with provided(sweep_at(old, "HEAD")) as (_, failures):
        assert ["cannot be checked out" in own.cause for own in failures.values()] == [True]


@pytest.mark.parametrize("kind", ["shallow", "linked", "sparse", "bare", "in a hook"])
def test_a_build_can_ask_git_whatever_the_repository_is_like(repo, monkeypatch, kind):
    repo.commit({"deep/f": "1"})
    commit = repo.commit({"deep/f": "2"})
    repo.git("tag", "-a", "-m", "release", "v1")
    making = {
        "shallow": ["clone", "-q", "--depth=1", f"file://{repo.path}", "../other"],
        "linked": ["worktree", "add", "--detach", "../other"],
        "sparse": ["clone", "-q", "--sparse", ".", "../other"],
    }
    repo.git(*making.get(kind, ["clone", "-q", "--bare", ".", "../other"]))
    before = files_in(repo.path / ".git", with_git=True)
    if kind == "in a hook":
        monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
        monkeypatch.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))
    build = "git describe --dirty > said; git log -1 --format=%H >> said; git add said"
    [folder] = folders(sweep_at("v1", repo="../other", build=build))
    assert files_in(folder) == {"deep/f": "2", "said": f"v1\n{commit}\n"}
    assert files_in(repo.path / ".git", with_git=True) == before


def test_commands_and_builds_run_in_the_counterpart_of_the_launch_directory(repo, tmp_path):
    repo.commit({"part/f": "1", "../sweeps/data/x": ""})
    origin = Origin(launch_dir=repo.path / "part", config_dir=tmp_path / "sweeps")
    [folder] = folders(sweep_at("main", origin=origin, build="cp f g"))
    assert (folder.name, files_in(folder)) == ("part", {"f": "1", "g": "1"})
    with pytest.raises(UsageError, match="none of its paths leads into the checkout"):
        folders(sweep_at("main", origin=origin, cwd="data"))


def test_varied_values_reach_the_build(repo):
    repo.commit()
    sweep = sweep_at(config={"vary": {"level": [1, 2]}}, build="echo -O{level} > flags")
    assert [files_in(own) for own in folders(sweep)] == [{"flags": f"-O{n}\n"} for n in (1, 2)]
    with pytest.raises(UsageError, match=r"\{rev\} is 'main@\{0\}'"):
        sweep_at("main@{0}", build="echo {rev}")


@pytest.mark.parametrize("key", ["rev", "repo", "build"])
def test_a_placeholder_of_that_name_keeps_its_meaning(key):
    [arm, _] = sweep_at(config={"vary": {key: ["x", "y"]}}, argv=f"echo {{{key}}}").arms
    assert (arm.revision, arm.settings.words(arm.settings.argv, {})) == (None, ["echo", "x"])


def test_sweeps_that_want_the_same_build_share_it(repo, tmp_path):
    repo.commit()
    waiting = tmp_path / "waiting"
    waiting.touch()
    until_both_wait = f"until [ $(wc -l < {waiting}) = 2 ]; do sleep 0.02; done"
    sweep = sweep_at("main", build=f"echo >> {tmp_path}/builds; {until_both_wait}; touch done")

    def say(text):
        with waiting.open("a") as file:
            file.write("\n" * text.startswith("Waiting"))

    def use(_):
        with built(sweep, tmp_path / "logs", say) as (ready, _):
            return files_in(Path(ready.arms[0].settings.cwd))

    with ThreadPoolExecutor(3) as pool:
        seen = list(pool.map(use, range(3)))
    assert (seen, (tmp_path / "builds").read_text()) == (3 * [{"done": ""}], "\n")


def test_a_build_that_was_killed_is_made_afresh(repo, tmp_path):
    repo.commit()
    hang = tmp_path / "hang"
    build = f"mkdir half; touch half/x; chmod a-w half; if [ -e {hang} ]; then sleep 686.5; fi"
    hang.touch()
    with start_cli("ab", "true", "--rev=main", "--build", build, "tracking.enabled=false") as one:
        wait_until(lambda: processes_running("sleep 686.5") or one.poll() is not None)
        one.kill()
    assert one.returncode == -signal.SIGKILL
    wait_until(lambda: not processes_running("sleep 686.5"))
    assert [entry.is_built for entry in Entry.all()] == [False]
    hang.unlink()
    assert [files_in(own) for own in folders(sweep_at("main", build=build))] == [{"half/x": ""}]
    assert [entry.is_built for entry in Entry.all()] == [True]


def test_a_build_fails_at_its_first_error_or_its_timeout_and_is_tried_again(repo, tmp_path):
    repo.commit()
    incomplete = sweep_at("main", build=f"cat {tmp_path}/needed\ntrue")
    with provided(incomplete) as (_, failures):
        assert ["No such file" in own.excerpt for own in failures.values()] == [True]
    hanging = sweep_at("main", config={"plan": {"build_timeout_s": 0.05}}, build="sleep 686.5")
    with provided(hanging) as (_, failures):
        assert ["plan.build_timeout_s" in own.cause for own in failures.values()] == [True]
    (tmp_path / "needed").touch()
    assert folders(incomplete)


def test_the_cache_is_listed_and_removed_but_not_while_in_use(repo, capsys):
    commits = [repo.commit({"f": str(number)}) for number in range(3)]
    folders(sweep_at(*commits))

    def states():
        builds = json.loads(call_cli(capsys, "cache", "--format", "json")[1])["builds"]
        return {commits.index(build["commit"]): build["state"] for build in builds}

    assert "3 builds" in call_cli(capsys, "cache")[1]
    assert "Removed 0 builds" in call_cli(capsys, "cache", "remove", "--unused", "1")[1]
    assert "Removed 1 build," in call_cli(capsys, "cache", "remove", commits[0][:8])[1]
    with provided(sweep_at(commits[1])):
        assert states() == {1: "in use", 2: "ready"}
        assert "which a sweep is using" in call_cli(capsys, "cache", "remove", "--all")[2]
    assert states() == {1: "ready"}
    for words in (["remove"], ["remove", ""], ["remove", "../.."], ["--all"]):
        assert call_cli(capsys, "cache", *words)[0] == 2
    assert states() == {1: "ready"}


@pytest.mark.parametrize(
    ("rev", "settings", "message"),
    [
        ("mian", {}, "has no commit 'mian'. Did you mean 'main'?"),
        ("--all", {}, "has no commit '--all'"),
        ("^main", {}, "has no commit"),
        ("main:f", {}, "has no commit"),
        (1234e56, {}, "put it in quotes"),
        ("main", {"repo": "https://example.org/x.git"}, "Clone it"),
        ("main", {"repo": ".."}, "needs a git repository"),
        (".", {}, "The largest is .*/large"),
    ],
)
def test_mistakes_are_named_before_anything_is_built(repo, monkeypatch, rev, settings, message):
    repo.commit({"f": ""})
    repo.write({"large": "x" * 11})
    monkeypatch.setattr(working_tree, "MOST_CHANGED_BYTES", 10)
    with pytest.raises(UsageError, match=message):
        sweep_at(rev, **settings)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        (
            {"runner": "openai_server", "url": "http://127.0.0.1:{port}/v1", "argv": "./x {port}"},
            "cwd",
        ),
        ({"runner": "llama_server", "binary": "made/server"}, "binary"),
    ],
)
def test_a_server_starts_from_its_checkout(repo, settings, key):
    repo.commit()
    repo.write({"../model.gguf": ""})
    config = {
        "shapes": {"s": {"n_prompt": 8, "n_gen": 8}},
        "models": {"m": {"path": "../model.gguf"}},
    }
    backends = {"a": settings | {"rev": "main"}}
    sweep = build_sweep(default_config(backends=backends, **config), Origin(launch_dir=repo.path))
    with provided(sweep) as (ready, failures):
        assert failures == {}
        assert Path(getattr(ready.arms[0].settings, key)).is_relative_to(cache_root())
