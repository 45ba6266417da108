"""What a sweep becomes in MLflow, and how a later write brings an earlier one up to date."""

import itertools
import json
import math
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.metrics import Metric
from orchestrator.tracking.colours import Colours
from orchestrator.tracking.record import Changes
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.views import START_VIEW, experiment_tags, state_of, with_columns
from tests.mlflow_support import (
    assert_store_matches,
    client_for,
    history,
    shared_store,
    small_run,
    stored_runs,
    twice_as_fast,
    write_here,
)
from tests.support import call_cli, read_journal, read_json, scripted_run, write_sweep

GEMV = {"m": 1, "n": 64, "k": 128, "symmetric": True}
SIZES = [{"n": 1}, {"n": 2}]
BROKEN = Outcome(status="runtime_error", cause="it <b>died</b>", excerpt="```\nx", permanent=True)


@pytest.fixture
def uri():
    return shared_store()


def blocks(count):
    return {"min_blocks": count, "max_blocks": count}


def with_journal(source, jobs):
    """The same run directory at another moment of its life."""
    (source.path / "jobs.jsonl").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    return read_stored(source.path)


def by_arm(uri, source):
    return {run.data.params["arm"]: run for run in stored_runs(uri, source.id)[1]}


def artifact_names(uri, run, folder=None):
    for item in client_for(uri).list_artifacts(run.info.run_id, folder):
        yield from artifact_names(uri, run, item.path) if item.is_dir else [item.path]


def test_a_sweep_is_a_parent_with_a_child_per_case_and_arm(uri):
    def script(case, arm):
        return replace(twice_as_fast(case, arm), facts={"flops": 2e6})

    source = scripted_run(script, cases=[GEMV], name="gemv", plan=blocks(4))
    assert write_here(source, uri) == Changes(added=3)

    assert_store_matches(source.path, uri)
    [parent], _ = stored_runs(uri, source.id)
    assert parent.data.metrics["verdicts.faster"] == 1
    description = parent.data.tags["mlflow.note.content"].splitlines()
    answer, row = (line for line in description if "fast" in line)
    assert "× as fast as a" in answer
    assert row.split()[0] == "b"
    child = by_arm(uri, source)["b"]
    assert child.info.run_name == "b · 1×64×128 symmetric=true"
    expected = {"sweep": "gemv", "model": "gemv", "backend": "b", "shape": "1×64×128", "k": "128"}
    assert child.data.params.items() >= expected.items()
    assert child.data.tags["shape"] == "1x64x128"
    assert child.data.params["system.host"] == source.system["host"]
    assert child.data.tags.items() >= {"verdict": "faster", "baseline": "a"}.items()
    metrics = child.data.metrics
    assert metrics["speedup_low"] < metrics["speedup"] < metrics["speedup_high"]
    assert metrics["speedup"] == pytest.approx(2, rel=0.03)
    assert metrics["microseconds"] == pytest.approx(1000, rel=0.03)
    assert metrics["gflops"] == pytest.approx(2, rel=0.03)
    assert by_arm(uri, source)["a"].data.metrics["speedup"] == 1


def test_the_runs_own_files_are_attached_and_nothing_else(uri):
    source = small_run()
    for name in ("logs/b/worker.log", "sources/k.cl", "report.html", "id_rsa"):
        source.runs[0].directory.write(name, name)
    write_here(source, uri)

    [parent], _ = stored_runs(uri, source.id)
    assert set(artifact_names(uri, parent)) == {
        *("config.yaml", "manifest.json", "jobs.jsonl", "result.json", "report.md"),
        *("report.html", "logs/b/worker.log", "sources/k.cl", "sources/k.cl.txt"),
    }
    copy = client_for(uri).download_artifacts(parent.info.run_id, "jobs.jsonl", ".")
    assert Path(copy).read_bytes() == (source.path / "jobs.jsonl").read_bytes()


def test_stages_and_long_series_arrive_whole(uri):
    def script(case, arm):
        samples = [1 + step / 1000 for step in range(450)]
        return Outcome(samples=samples, stages={"load @ 2": [0.1, 0.2]}, series={"gpu=s": [0.3]})

    source = scripted_run(script, cases=[{}], plan=blocks(1))
    write_here(source, uri)

    assert_store_matches(source.path, uri)
    _, children = stored_runs(uri, source.id)
    runs = {run.info.run_name: run for run in children}
    assert set(runs) == {"a", "b", "a · load @ 2", "b · load @ 2"}
    assert history(uri, runs["b"], "samples.gpu_s") == [(0, 0.3), (1, 0.3)]
    assert "speedup_high" not in runs["b"].data.metrics  # unbounded after one block


def test_several_metrics_share_a_run_and_each_has_its_own_verdict_and_series(uri):
    def script(case, arm):
        memory = {"peak_memory_bytes": [1e9 if arm == "a" else 4e9]}
        return replace(twice_as_fast(case, arm), series=memory, stages={"load": [0.1]})

    source = scripted_run(script, plan=blocks(5) | {"metrics": ["seconds", "peak_memory_bytes"]})
    assert write_here(source, uri) == Changes(added=5)

    assert_store_matches(source.path, uri)
    [child] = (run for run in stored_runs(uri, source.id)[1] if run.info.run_name == "b · size=1")
    verdicts = {"verdict": "faster", "verdict.peak_memory_bytes": "slower"}
    assert child.data.tags.items() >= (verdicts | {"slower_in": "peak_memory_bytes"}).items()
    assert child.data.metrics["speedup"] == pytest.approx(2, rel=0.03)
    assert child.data.metrics["speedup.peak_memory_bytes"] == pytest.approx(0.25)
    query = f"tags.sweep_id = '{source.id}' and tags.verdict.peak_memory_bytes = 'slower'"
    assert len(client_for(uri).search_runs([child.info.experiment_id], query)) == 1


def test_a_programs_metrics_stay_apart_whatever_it_calls_them(uri):
    keys = {
        "recall@10": "recall_10",
        "recall=10": "recall_10_2",
        "speedup": "speedup_2",
        "seconds_low": "seconds_low_2",
        "samples.seconds": "samples_seconds",
        "../[x]": "_.__x_",
        "long" * 70: "long" * 25,
    }
    metrics = [Metric(name=name, unit="", better="higher") for name in keys]
    series = {name: [10.0 + number] for number, name in enumerate(keys)}

    def script(case, arm):
        return replace(twice_as_fast(case, arm), series=series, metrics=metrics)

    source = scripted_run(script, plan=blocks(3) | {"metrics": ["recall@10", "speedup"]})
    write_here(source, uri)
    child = by_arm(uri, source)["b"]
    for name, key in keys.items():
        assert child.data.metrics[key] == pytest.approx(series[name][0])
        assert {value for _, value in history(uri, child, f"samples.{key}")} == set(series[name])
    assert child.data.metrics["speedup.speedup_2"] == 1
    assert not {"speedup", "verdict"} & {*child.data.metrics, *child.data.tags}  # of seconds
    assert child.data.metrics["seconds_low"] < child.data.metrics["seconds"] < 0.002


@pytest.mark.parametrize(("rounds", "steps"), [(1, 3 * 2 * 3 + 3), (4, 3)])
def test_a_block_broken_by_a_kill_leaves_the_series_whole_in_the_same_run(uri, rounds, steps):
    whole = scripted_run(twice_as_fast, plan=blocks(3) | {"rounds": rounds})
    jobs, per_block = read_journal(whole.path), 4 * rounds
    killed = jobs[: per_block + 2]
    write_here(with_journal(whole, killed), uri)

    again = [job | {"attempt": 1} for job in jobs[per_block : 2 * per_block]]
    write_here(with_journal(whole, killed + again + jobs[2 * per_block :]), uri)
    assert_store_matches(whole.path, uri)
    _, children = stored_runs(uri, whole.id, "ALL")
    assert [len(history(uri, run, "samples.seconds")) for run in children] == [steps] * 2


def test_a_users_key_gives_way_to_a_fixed_name_and_loses_nothing():
    case = {"model": "a|b", "test": "pp512 @ d1024", "seed": 7, "size[0]": 3}
    source = small_run(cases=[case], seed=1)
    child = record_of(source).children[1]
    assert child.name == "b · a|b pp512 @ d1024 seed=7 size[0]=3"
    expected = {"model": "a|b", "shape": "pp512 @ d1024", "seed": "1", "case.seed": "7"}
    assert child.params.items() >= (expected | {"size_0_": "3"}).items()


def test_a_large_system_state_is_in_every_run(uri):
    source = small_run()
    manifest = read_json(source.path / "manifest.json")
    manifest["system"] |= {"gpus": [{"name": "x"}], "cpu": {f"key{i}": i for i in range(230)}}
    (source.path / "manifest.json").write_text(json.dumps(manifest))
    write_here(read_stored(source.path), uri)

    for run in itertools.chain(*stored_runs(uri, source.id)):
        assert run.data.params["system.gpus.0.name"] == "x"
        assert sum(key.startswith("system.cpu.key") for key in run.data.params) == 230


def test_a_table_too_long_for_the_description_points_to_the_report():
    source = small_run(cases=[{"n": n} for n in range(70)])
    record = record_of(source)
    description = record.parent.tags["mlflow.note.content"]
    assert len(description) <= 5000
    assert description.endswith("The rest is in the artifact `report.md`.")
    assert "n=69" in record.artifacts["report.md"]


def test_arms_that_come_one_by_one_get_colours_far_apart_and_keep_them():
    stored, colours = "", {}
    for arm in "abcdefgh":
        palette = Colours(stored)
        colours |= palette.of([arm])
        stored = str(palette)
    channels = [bytes.fromhex(colour[1:]) for colour in colours.values()]
    assert min(itertools.starmap(math.dist, itertools.combinations(channels, 2))) > 100
    assert Colours(stored).of("hc") == {"h": colours["h"], "c": colours["c"]}


def test_rivals_differ_in_colour_even_after_the_palette_has_run_out():
    palette = Colours("")
    colours = palette.of(map(str, range(40)))
    rivals = [arm for arm, colour in colours.items() if colour == colours["0"]]
    assert len(set(palette.of(rivals).values())) == len(rivals) == 2


def test_rankings_and_overall_speedups_are_logged_with_their_ties(uri):
    source = scripted_run(twice_as_fast, arms=("a", "b", "c@2"), cases=SIZES, plan=blocks(6))
    write_here(source, uri)

    [parent], children = stored_runs(uri, source.id)
    assert set(parent.data.tags["best"].split(", ")) == {"b", "c@2"}
    assert parent.data.tags["overall_verdict/c_2"] == "faster"
    metrics, [_, overall] = parent.data.metrics, source.result.overall
    logged = [metrics[f"overall_speedup{end}/c_2"] for end in ("_low", "", "_high")]
    assert logged == [overall.low, overall.speedup, overall.high]
    assert (metrics["overall_cases/c_2"], metrics["overall_rank/a"]) == (2, 3)
    for run in children:
        is_slow = run.data.params["arm"] == "a"
        assert run.data.tags["best"] == ("false" if is_slow else "true")
        assert run.data.metrics["rank"] in ((3,) if is_slow else (1, 2))


def test_an_overall_speedup_that_is_gone_is_taken_back_in_the_same_parent(uri):
    calls = itertools.count()
    source = scripted_run(
        lambda case, arm: BROKEN if arm == "b" and next(calls) >= 10 else twice_as_fast(case, arm),
        plan=blocks(7),
    )
    jobs = read_journal(source.path)
    write_here(with_journal(source, jobs[:20]), uri)
    assert stored_runs(uri, source.id)[0][0].data.tags["best"] == "b"

    write_here(with_journal(source, jobs), uri)
    [parent], _ = stored_runs(uri, source.id, "ALL")
    assert math.isnan(parent.data.metrics["overall_speedup/b"])
    assert parent.data.tags.get("best") != "b"
    assert parent.data.tags.get("overall_verdict/b") != "faster"


def test_a_numeric_case_key_is_the_step_of_a_curve():
    cases = [{"depth": depth, "rate": rate} for depth, rate in ((0, 0.5), (4096, 1.5))]
    last = record_of(small_run(cases=cases)).children[-1]
    assert last.steps["over depth/microseconds"] == 4096
    assert last.metrics["over depth/microseconds"] == last.metrics["microseconds"]
    assert not any("rate" in key for key in last.metrics)


def test_varied_keys_are_params_and_columns_of_the_view(uri, capsys):
    backends = {"echo": {"runner": "command", "argv": ["echo", "{tile}", "{order}"]}}
    sweep = write_sweep(backends=backends, vary={"tile": [8, 16], "order": ["rows"]})
    call_cli(capsys, *sweep, "plan.min_blocks=1", "plan.max_blocks=1", "hydra.run.dir=run")
    source = read_stored(Path("run").resolve())
    write_here(source, uri, "varied")

    params = [run.data.params for run in stored_runs(uri, source.id)[1]]
    assert {(own["tile"], own["vary.order"]) for own in params} == {("8", "rows"), ("16", "rows")}
    view = client_for(uri).get_experiment_by_name("varied").tags[START_VIEW]
    assert {"params.`tile`", "params.`vary.order`"} <= set(state_of(view)["selectedColumns"])


def test_a_view_keeps_the_newest_columns_that_fit_and_one_saved_by_a_user_is_left_alone():
    columns = [f"params.`{'key' * 10}{number}`" for number in range(100)]
    view = with_columns(experiment_tags(0), columns)[START_VIEW]
    assert len(view) <= 5000
    assert set(columns[-10:]) <= set(state_of(view)["selectedColumns"])
    saved = json.dumps({"state": json.dumps(state_of(view) | {"lifecycleFilter": "Active"})})
    assert with_columns({START_VIEW: saved}, columns) == {}


def test_a_write_survives_losing_the_race_for_an_experiments_tag(uri, monkeypatch):
    client = type(client_for(uri))
    from mlflow.exceptions import MlflowException

    def set_by_another(*arguments):
        monkeypatch.setattr(client, "set_experiment_tag", set_tag)
        raise MlflowException("UNIQUE constraint failed")

    set_tag = client.set_experiment_tag
    monkeypatch.setattr(client, "set_experiment_tag", set_by_another)
    assert write_here(small_run(), uri, "raced") == Changes(added=3)
    assert client_for(uri).get_experiment_by_name("raced").tags["mlflow.orchestrator.colours"]


def test_a_repeated_write_changes_nothing_and_keeps_a_users_edits(uri):
    source = scripted_run(twice_as_fast, plan=blocks(2))
    write_here(source, uri)
    [parent], _ = stored_runs(uri, source.id)
    client_for(uri).set_tag(parent.info.run_id, "mlflow.note.content", "the good one")

    assert write_here(source, uri) == Changes(unchanged=3)
    assert_store_matches(source.path, uri)
    [parent], _ = stored_runs(uri, source.id)
    assert parent.data.tags["mlflow.note.content"] == "the good one"


def test_keys_that_a_later_release_adds_leave_edited_descriptions_alone(uri):
    source = small_run()
    write_here(source, uri)
    for run in itertools.chain(*stored_runs(uri, source.id)):
        client_for(uri).set_tag(run.info.run_id, "mlflow.note.content", "mine")
        client_for(uri).set_tag(run.info.run_id, "sync.digest", "of fewer keys")

    assert write_here(source, uri) == Changes(updated=3)
    runs = itertools.chain(*stored_runs(uri, source.id))
    assert [run.data.tags["mlflow.note.content"] for run in runs] == ["mine"] * 3


def test_a_write_stopped_after_any_call_is_completed_by_the_next(uri):
    for calls in itertools.count():
        source = small_run(f"run{calls}", arms=["a"])
        with suppress(InterruptedError):
            write_here(source, uri, progress=Mock(side_effect=[*range(calls), InterruptedError]))
            break
        write_here(source, uri)
        assert_store_matches(source.path, uri)
        [parent], children = stored_runs(uri, source.id, "ALL")
        assert len(children) == 1
        assert len(history(uri, children[0], "seconds")) == 1
        assert "jobs.jsonl" in artifact_names(uri, parent)
    assert calls > 10


def test_a_sweep_runs_then_is_killed_then_finishes_in_the_same_runs(uri):
    whole = scripted_run(twice_as_fast, cases=[{"n": 1}, {"n": 2}], plan=blocks(4))
    jobs = read_journal(whole.path)

    def statuses():
        return sorted(run.info.status for run in itertools.chain(*stored_runs(uri, whole.id)))

    with whole.runs[0].directory.open_journal():
        write_here(with_journal(whole, []), uri)
        assert statuses() == ["RUNNING"]
        write_here(with_journal(whole, jobs[:6]), uri)
        assert statuses() == ["RUNNING"] * 3  # the second case has no block yet
    write_here(read_stored(whole.path), uri)
    assert statuses() == ["KILLED"] * 5
    assert "report.html" in artifact_names(uri, stored_runs(uri, whole.id)[0][0])
    assert_store_matches(whole.path, uri)

    with whole.runs[0].directory.open_journal():
        write_here(with_journal(whole, jobs[:16]), uri)
        assert statuses() == ["RUNNING"] * 5
    write_here(with_journal(whole, jobs), uri)
    assert statuses() == ["FINISHED"] * 5
    assert_store_matches(whole.path, uri)
    _, children = stored_runs(uri, whole.id, "ALL")
    assert len(children) == 4
    assert not any({"cause", "blocks_needed"} & run.data.tags.keys() for run in children)


def test_an_old_copy_does_not_undo_a_later_record(uri):
    source = scripted_run(twice_as_fast, plan=blocks(3))
    write_here(source, uri)
    shutil.copytree("run", "copy")
    old = with_journal(read_stored(Path("copy")), read_journal("run")[:4])
    assert write_here(old, uri).store_is_ahead
    assert_store_matches(source.path, uri)


def test_an_arm_that_fails_later_keeps_no_value(uri):
    calls = itertools.count()

    def script(case, arm):
        staged = replace(twice_as_fast(case, arm), stages={"load": [0.1]})
        return BROKEN if arm == "b" and next(calls) >= 2 else staged

    source = scripted_run(script, plan=blocks(3))
    jobs = read_journal(source.path)
    write_here(with_journal(source, jobs[:4]), uri)
    assert "seconds" in by_arm(uri, source)["b"].data.metrics

    write_here(with_journal(source, jobs), uri)
    assert_store_matches(source.path, uri)
    failed = by_arm(uri, source)["b"]
    assert failed.info.status == "FAILED"
    assert not {"seconds", "speedup"} & failed.data.metrics.keys()
    description = "**runtime_error**: it &lt;b&gt;died&lt;/b&gt;\n\n    ```\n    x"
    assert failed.data.tags["mlflow.note.content"] == description


def test_a_failed_arm_that_is_retried_becomes_a_working_one(uri):
    working = scripted_run(twice_as_fast, "working", plan=blocks(3))
    source = scripted_run(lambda case, arm: BROKEN, plan=blocks(3))
    write_here(source, uri)
    [parent], _ = stored_runs(uri, source.id)
    assert parent.info.status == "FAILED"

    write_here(with_journal(source, read_journal(working.path)), uri)
    assert_store_matches(source.path, uri)
    assert {run.info.status for run in by_arm(uri, source).values()} == {"FINISHED"}
    assert not {"cause", "mlflow.note.content"} & by_arm(uri, source)["b"].data.tags.keys()


def test_a_case_that_starts_again_on_another_host_gets_new_runs(uri):
    source = scripted_run(twice_as_fast, plan=blocks(3))
    jobs = read_journal(source.path)
    write_here(with_journal(source, jobs[:4]), uri)

    manifest = read_json(source.path / "manifest.json")
    there = {"created": manifest["created"], "system": {"host": "node2"}, "devices": {"b": "gpu2"}}
    (source.path / "manifest.json").write_text(json.dumps(manifest | {"resumptions": [there]}))
    again = [job | {"host": "node2", "attempt": 1} for job in jobs]
    moved = with_journal(source, jobs[:4] + again)
    write_here(moved, uri)
    assert_store_matches(source.path, uri)
    child = by_arm(uri, source)["b"]
    expected = {"host": "node2", "system.host": "node2", "device": "gpu2"}
    assert child.data.params.items() >= expected.items()
    assert len(history(uri, child, "samples.seconds")) == 3 * 2 * 3
    assert write_here(moved, uri) == Changes(unchanged=3)


def test_a_multirun_is_one_parent_whose_late_jobs_join_it(uri):
    shards = [small_run(f"multi/{n}", cases=[{"n": n}]) for n in (0, 1)]
    first = replace(shards[0], path=Path("multi").resolve(), is_finished=False)
    write_here(first, uri)
    assert_store_matches(first, uri)

    rows = {
        name: [row for shard in shards for row in getattr(shard.result, name)]
        for name in ("measurements", "comparisons")
    }
    result = first.result.model_copy(update=rows)
    both = replace(first, runs=first.runs + shards[1].runs, result=result, is_finished=True)
    assert write_here(both, uri) == Changes(added=2, updated=3)  # n now makes a curve
    assert_store_matches(both, uri)
    [parent], _ = stored_runs(uri, both.id)
    assert {"0/jobs.jsonl", "1/jobs.jsonl", "report.md"} <= set(artifact_names(uri, parent))


def test_runs_that_a_user_deleted_stay_deleted(uri):
    source = small_run()
    write_here(source, uri)
    client_for(uri).delete_run(by_arm(uri, source)["b"].info.run_id)
    assert write_here(source, uri) == Changes(unchanged=2, left_deleted=1)
    assert set(by_arm(uri, source)) == {"a"}

    [parent], _ = stored_runs(uri, source.id)
    client_for(uri).delete_run(parent.info.run_id)
    assert write_here(source, uri) == Changes(left_deleted=3)
    assert stored_runs(uri, source.id)[0] == []


def test_a_twin_from_a_request_that_landed_late_is_removed(uri):
    source = small_run()
    write_here(source, uri)
    for run in itertools.chain(*stored_runs(uri, source.id)):
        tags = {key: run.data.tags[key] for key in ("kind", "sweep_id", "sync.key")}
        client_for(uri).create_run(run.info.experiment_id, tags=tags)

    write_here(source, uri)
    assert_store_matches(source.path, uri)
