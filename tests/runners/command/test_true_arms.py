"""An arm is what its row says: one program, with settings that reach it."""

import subprocess
from pathlib import Path

import pytest

from tests.support import (
    by_arm,
    call_cli,
    need_program,
    read_journal,
    read_json,
    write_script,
    write_sweep,
)

PLAN = {"min_blocks": 3, "max_blocks": 3, "min_time_s": 0, "warmup": 0, "samples": 1}


def sweep(capsys, backends, *overrides, **config):
    backends = {name: {"runner": "command", **own} for name, own in backends.items()}
    arguments = write_sweep(folder=".", backends=backends, plan=PLAN, seed=1, **config)
    return call_cli(capsys, *arguments, "hydra.run.dir=run", *overrides)


def on_its_third_run(action):
    return {"argv": write_script("other", f"echo >>n; [ $(wc -l <n) != 3 ] || {action}")}


def notes(kind):
    return [note["text"] for note in read_json("run/result.json")["notes"] if note["kind"] == kind]


@pytest.mark.parametrize(
    ("backend", "action"),
    [
        ({"argv": "./work"}, "mv new work"),
        ({"argv": "env A=1 ./work"}, "cat new >work"),
        ({"argv": "sh work"}, "ln -sf new work"),
        ({"argv": "true && ./work", "shell": True}, "mv new work"),
        ({"argv": "./built", "prepare": "cp -u work built"}, "cp new work"),
    ],
)
def test_a_replaced_program_stops_the_sweep_and_gives_no_sample(capsys, backend, action):
    write_script("work", """echo '{"seconds": 0.01}'""")
    write_script("new", """echo '{"seconds": 0.04}'""")
    backends = {
        "a": on_its_third_run(f"{{ sleep 0.02; {action}; }}"),
        "b": backend | {"timing": "reported"},
    }
    status, _, err = sweep(capsys, backends)
    assert (status, "has changed since the sweep began" in err) == (4, True)
    assert {job["samples"][0] for job in read_journal("run") if job["arm"] == "b"} == {0.01}


def test_a_replaced_library_stops_the_sweep(capsys):
    def compile_(source, *flags):
        command = [need_program("cc"), "-x", "c", "-", *flags]
        subprocess.run(command, input=source, text=True, check=True)

    for name, body in {"libwork.so": "0", "new.so": "1"}.items():
        compile_(f"int work(void) {{ return {body}; }}", "-shared", "-o", name)
    main = "int work(void); int main(void) { work(); }"
    compile_(main, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "work")
    backends = {"a": on_its_third_run("mv new.so libwork.so"), "b": {"argv": "./work"}}
    status, _, err = sweep(capsys, backends)
    assert (status, "libwork.so has changed" in err) == (4, True)


def test_a_program_that_is_put_back_can_be_resumed(capsys):
    write_script("work", "true")
    sweep(capsys, {"a": on_its_third_run("echo true >>work"), "b": {"argv": "./work"}})
    write_script("work", "true")
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert by_arm("run")["b"].blocks == 3


@pytest.mark.parametrize(
    "backend",
    [
        {"argv": "./build {v} && ./work", "shell": True},
        {"argv": "./work", "prepare": "./build {v}"},
        {"argv": "./work", "prepare": "./build {v}", "cleanup": "rm work"},
        {"argv": "./work", "prepare": "sh -c 'grep -q true.{v} work || ./build {v}'"},
        {"argv": "./build {v} ./work"},
        {"argv": "./work {v}", "prepare": "touch work"},
    ],
)
def test_arms_may_write_the_programs_that_they_name(capsys, backend):
    write_script("work", "true")
    write_script(
        "build", r"printf '#!/bin/sh\ntrue %s %s\n' $1 $$ >work; chmod +x work; sleep 0.01"
    )
    status, _, err = sweep(capsys, {"a": backend}, vary={"v": [1, 2]})
    assert status == 0, err
    assert [row.blocks for row in by_arm("run").values()] == [3, 3]


@pytest.mark.parametrize(
    ("backend", "config", "named"),
    [
        ({"argv": "true # {n}", "shell": True}, {"vary": {"n": [1, 2]}}, "{n}"),
        ({"argv": ["sh", "-c", "true # {n}"]}, {"grid": {"n": [1, 2]}}, "{n}"),
        ({"argv": "true", "cleanup": "true {n}"}, {"vary": {"n": [1, 2]}}, "{n}"),
        ({"argv": "true"}, {"shapes": {"s": {"n": 1}, "l": {"n": 2}}}, "{n}"),
        ({"argv": "true"}, {"threads": 1}, "threads"),
        ({"argv": "true"}, {"cache": "warm"}, "cache"),
        ({"argv": "true", "env": {"N": "{n}"}}, {"vary": {"n": [1, 2]}}, None),
        ({"argv": "true", "prepare": "true {n}"}, {"grid": {"n": [1, 2]}}, None),
    ],
)
def test_a_setting_with_no_effect_is_named(capsys, backend, config, named):
    assert sweep(capsys, {"a": backend}, **config)[0] == 0
    assert [named in text for text in notes("no_effect")] == [True] * bool(named)


@pytest.mark.parametrize(
    ("own", "config"),
    [
        ({}, {"grid": {"n": [1, 2]}, "vary": {"n": [3, 4]}}),
        ({"vary": {"n": [3, 4]}}, {"grid": {"n": [1, 2]}}),
        ({"variables": {"n": 3}}, {"grid": {"n": [1, 2]}}),
        ({}, {"shapes": {"small": {"n": 1}}, "vary": {"n": [3, 4]}}),
    ],
)
def test_a_key_with_two_values_is_refused(capsys, own, config):
    status, _, err = sweep(capsys, {"a": {"argv": "true {n}", **own}}, **config)
    assert (status, "Keep it in one of them" in err) == (2, True)


def test_a_value_that_would_be_code_is_refused_before_anything_runs(capsys):
    backend = {"argv": ["sh", "-c", "touch ran; eval echo {word}"]}
    status, _, err = sweep(capsys, {"a": backend}, grid={"word": ["plain", "a; b"]})
    assert (status, "backends.a.argv: {word} is 'a; b'" in err) == (2, True)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (["mine", "mine"], ["mine (a)", "mine (b)"]),
        (["my build", "my  build "], ["my build (a)", "my  build  (b)"]),
        ([None, "a"], ["a", "a (b)"]),
        (["old", "new"], ["old", "new"]),
    ],
)
def test_arms_never_look_alike(capsys, labels, shown):
    pairs = zip("ab", labels, strict=True)
    sweep(capsys, {name: {"argv": "true", "label": label} for name, label in pairs})
    assert [row.label or row.arm for row in by_arm("run").values()] == shown
