"""From run directories and stores to change points, in each format."""

import csv
import json
import platform
import random
import shutil
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from tests.git_support import Repo
from tests.released import project
from tests.support import call_cli, read_json, scripted_run

START = datetime(2026, 1, 1, tzinfo=UTC)
PLAN = {"min_blocks": 5, "max_blocks": 8}


def store(day, seconds, commit=None, wobble=0, system=None, **sweep):
    """A run on that day. `seconds` is by arm; an arm `rev=COMMIT` is `a` at that revision.

    The last arm is slower and faster by `wobble` in alternate blocks.
    """
    jobs = count()
    rng, path = random.Random(day), Path(f"outputs/{day:02}")
    revs = {name: name[4:] for name in seconds if name.startswith("rev=")}
    arms = [("a", {"rev": revs[name]}) if name in revs else name for name in seconds]

    def script(_, arm):
        name = arm.removeprefix("a:")
        shift = wobble * (-1) ** (next(jobs) // 4) * (name == [*seconds][-1])
        return seconds[name] * rng.lognormvariate(shift, 0.004)

    scripted_run(script, path, arms=arms, **{"plan": PLAN, "backends": {"a": {}}} | sweep)
    manifest = read_json(path / "manifest.json")
    manifest["created"] = (START + timedelta(day)).isoformat()
    manifest["system"] |= ({"git": {"commit": commit}} if commit else {}) | (system or {})
    for arm in (arm for arm in manifest["arms"] if arm["varied"]):
        arm["identity"] = {"commit": arm["varied"]["rev"], "committed": START.isoformat()}
    (path / "manifest.json").write_text(json.dumps(manifest))


def history(capsys, *words):
    status, out, err = call_cli(capsys, "history", *words, "--format", "json")
    assert status == 0, err
    return json.loads(out)


def changes(found, *keys):
    return [tuple(change[key] for key in keys) for change in found["change_points"]]


def kinds(found):
    return [note["kind"] for note in found["notes"]]


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """Ten commits, all of one date, and one on a side branch."""
    repo = Repo(tmp_path_factory.mktemp("line"))
    commits = [repo.commit(subject=f"<b>{number}</b> | *x*") for number in range(10)]
    repo.git("checkout", "-q", "--detach", commits[2])
    return ["--repo", str(repo.path)], commits, repo.commit(subject="aside")


@pytest.fixture
def chain(line):
    """Commit 6 is 10% slower, and the machine's speed differs by up to 2× between runs."""
    words, commits, aside = line
    for day, number in enumerate([3, 9, 1, 6, 2, 8, 4, 7, 5]):
        speed = random.Random(number).uniform(1, 2)
        pair = (number, number - 1) if day % 2 else (number - 1, number)
        store(day, {f"rev={commits[at]}": speed * (1.1 if at >= 6 else 1) for at in pair})
    store(20, {f"rev={commits[2]}": 1, f"rev={aside}": 3})
    return words, commits


def test_paired_ratios_are_chained_in_the_order_of_the_commits(capsys, chain):
    words, commits = chain
    found = history(capsys, *words)
    [series], [change] = found["series"], found["change_points"]
    assert [point["commit"] for point in series["points"]] == commits
    assert [point["paired"] for point in series["points"]] == [False] + 9 * [True]
    levels = [point["chained"] / series["points"][0]["chained"] for point in series["points"]]
    assert levels == pytest.approx(6 * [1] + 4 * [1.1], rel=0.02)
    assert change["low"] < 1 / 1.1 < change["high"] < 0.95
    expected = {"case": {"size": 1}, "arm": "a", "metric": "seconds", "paired": True}
    assert change.items() >= (expected | {"after": commits[5], "at": commits[6]}).items()
    assert kinds(found) == ["off_the_line"]
    assert len(history(capsys, *words, "--over", "time")["series"][0]["points"]) == 11
    assert len(history(capsys, *words, "--last", "4")["series"][0]["points"]) == 4


def test_every_format_tells_the_change_and_keeps_a_subject_as_text(capsys, chain):
    words, commits = chain
    table, markdown, html, records = (
        call_cli(capsys, "history", *words, "--format", format)[1]
        for format in ("table", "markdown", "html", "csv")
    )
    assert f"Since {commits[6][:8]} (<b>6</b> | *x*), a (size=1) takes 1.09" in table
    assert r"&lt;b&gt;6&lt;/b&gt; \| \*x\*" in markdown
    assert ("<b>6" in html, "&lt;b&gt;6" in html, "<svg" in html) == (False, True, True)
    rows = csv.DictReader(records.splitlines())
    assert [row["commit"] for row in rows if row["change_speedup"]] == [commits[6]]


def test_a_gap_in_the_chain_is_unpaired_and_a_wide_link_leads_to_bisect(capsys, line):
    words, commits, _ = line
    store(0, {f"rev={commits[0]}": 1, f"rev={commits[4]}": 1.2})
    store(1, {f"rev={commits[7]}": 2, f"rev={commits[8]}": 2})
    found = history(capsys, *words)
    assert [point["paired"] for point in found["series"][0]["points"]] == 2 * [False, True]
    assert changes(found, "at", "commits_between") == [(commits[4], 3)]
    assert f"bisect {commits[0][:12]} {commits[4][:12]}" in call_cli(capsys, "history", *words)[1]


def test_neighbours_are_unpaired_where_comparisons_overlap_but_share_no_commit(capsys, line):
    words, commits, _ = line
    store(0, {f"rev={commits[0]}": 1, f"rev={commits[2]}": 1})
    store(1, {f"rev={commits[1]}": 2, f"rev={commits[3]}": 2})

    def paired():
        return [point["paired"] for point in history(capsys, *words)["series"][0]["points"]]

    assert paired() == 4 * [False]
    store(2, {f"rev={commits[2]}": 3, f"rev={commits[3]}": 3})
    assert paired() == [False, True, True, True]


def test_a_verdict_that_is_weak_among_many_is_a_suspect_unless_the_values_bear_it_out(capsys):
    commits = [f"{number:040}" for number in range(16)]

    def runs(speed_of):
        shutil.rmtree("outputs", ignore_errors=True)
        for day in range(1, 16):
            seconds = {at: speed_of(day) * (1.1 if at >= 8 else 1) for at in (day - 1, day)}
            seconds = {f"rev={commits[at]}": own for at, own in seconds.items()}
            store(day, seconds, wobble=0.12 * (day == 8), plan={"max_blocks": 60})
        return history(capsys)

    unsteady = runs(lambda day: random.Random(day).uniform(1, 2))
    assert (changes(unsteady), kinds(unsteady)) == ([], ["suspect"])
    assert changes(runs(lambda _: 1), "at", "paired") == [(commits[8], True)]


@pytest.mark.parametrize(
    ("reference", "arm", "expected"),
    [
        (1, 1.1, [("b", True, "a")]),
        (1.3, 1.3, [("a", False, None)]),  # the machine, which b's ratio does not see
        (1.3, 1, [("a", False, None)]),
    ],
)
def test_runs_that_share_a_baseline_are_paired_through_it(capsys, reference, arm, expected):
    for day in range(12):
        store(day, {"a": reference, "b": arm} if day >= 7 else {"a": 1, "b": 1})
    found = history(capsys)
    assert changes(found, "arm", "paired", "reference") == expected
    assert changes(found, "at") == [((START + timedelta(7)).isoformat(),)]


def test_an_unpaired_change_says_what_else_changed(capsys, line):
    words, commits, _ = line
    for day, commit in enumerate(commits):
        kernel = {"kernel": {"release": "6.8" if day >= 4 else "6.1"}}
        store(day, {"a": 0.8 if day >= 4 else 1}, commit, system=kernel)
    out = " ".join(call_cli(capsys, "history", *words)[1].split())
    assert f"as fast as at {commits[3][:8]}" in out
    assert "Unpaired: it may be the machine. Also changed: kernel.release (6.1 → 6.8)." in out


def test_machines_are_kept_apart_and_a_last_point_is_only_remarked_on(capsys, monkeypatch):
    for day in range(12):
        monkeypatch.setattr(platform, "node", lambda day=day: f"host{day % 2}")
        store(day, {"a": 1.5 if day == 11 else 1})
    shutil.copytree("outputs/03", "outputs/a copy")
    Path("outputs/a copy/jobs.jsonl").write_text("")
    shutil.copytree("outputs/04", "outputs/damaged")
    Path("outputs/damaged/manifest.json").write_text("{")
    apart, together = history(capsys), history(capsys, "--per", "hardware")
    assert [(s["machine"], len(s["points"])) for s in apart["series"]] == [
        ("host0", 6),
        ("host1", 6),
    ]
    assert (changes(together), kinds(together)) == ([], ["last_point"])
    assert [s["machine"] for s in history(capsys, "--skip", "host0")["series"]] == ["host1"]


def test_the_first_releases_directories_and_its_store_give_the_same(capsys):
    project.unpack()
    project.restore_store()

    def series(place):
        found = history(capsys, place)["series"]
        return {
            (own["sweep"], own["arm"], str(own["case"]), own["stage"]): [
                (point["time"], point["value"]) for point in own["points"]
            ]
            for own in found
        }

    folders, stored = series("outputs"), series("outputs/mlflow.db")
    assert stored.keys() == folders.keys()
    assert all({*stored[key]} <= {*folders[key]} for key in stored)
    assert max(map(len, stored.values())) > 1
    assert "latest" in call_cli(capsys, "history")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["nowhere.db"], "there is no store at"),
        (["outputs/00/jobs.jsonl"], "is a file"),
        (["empty"], "holds no runs"),
        (["--over", "commits"], "Use --over time"),
        (["--only", "b"], "matches no arm"),
        (["--metric", "second"], "Did you mean 'seconds'"),
        (["--last", "99999"], "from 2 to 2000"),
        (["--alpha", "nan"], "--alpha"),
    ],
)
def test_mistakes(capsys, words, message):
    store(0, {"a": 1})
    Path("empty").mkdir()
    status, _, err = call_cli(capsys, "history", *words)
    assert (status, message in err) == (2, True), err
