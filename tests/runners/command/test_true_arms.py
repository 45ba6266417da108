"""An arm is what its row says: one program, with settings that reach it."""

import subprocess
from pathlib import Path

import pytest

from orchestrator.errors import StoppedShortError, UsageError
from orchestrator.runners.interface import open_runners
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from tests.support import by_arm, call_cli, default_config, need_program, write_script

PLAN = {"min_time_s": 0, "warmup": 0, "samples": 1}


def sweep_of(backends, **config):
    backends = {name: {"runner": "command", **own} for name, own in backends.items()}
    raw = default_config(backends=backends, plan=PLAN, **config)
    return build_sweep(raw, Origin(launch_dir=Path.cwd()))


def outcomes(backends, **config):
    """Of three mirrored blocks on the first case."""
    sweep = sweep_of(backends, **config)
    with open_runners(sweep, Path("logs").resolve()) as runners:
        for arm in sweep.arms:
            runners[arm.name].identify(arm)
        for arm in 3 * [*sweep.arms, *reversed(sweep.arms)]:
            yield runners[arm.name].visit(sweep.cases[0], arm)


def on_its_third_run(action):
    return {"argv": write_script("other", f"echo >>n; [ $(wc -l <n) != 3 ] || {action}")}


@pytest.mark.parametrize(
    ("backend", "action"),
    [
        ({"argv": "./work"}, "mv new work"),
        ({"argv": "env A=1 ./work"}, "cat new >work"),
        ({"argv": "sh work"}, "ln -sf new work"),
        ({"argv": "true && ./work", "shell": True}, "mv new work"),
        ({"argv": "cd logs && ../work", "shell": True}, "mv new work"),
        ({"argv": "./built", "prepare": "cp -u work built"}, "cp new work"),
    ],
)
def test_a_replaced_program_stops_the_sweep_and_gives_no_sample(backend, action):
    write_script("work", """echo '{"seconds": 0.01}'""")
    write_script("new", """echo '{"seconds": 0.04}'""")
    backends = {
        "a": on_its_third_run(f"{{ sleep 0.02; {action}; }}"),
        "b": backend | {"timing": "reported"},
    }
    seen = []
    with pytest.raises(StoppedShortError, match="has changed since the sweep began"):
        seen.extend(outcome.samples for outcome in outcomes(backends))
    assert ([0.01] in seen, [0.04] in seen) == (True, False)


def test_a_replaced_library_stops_the_sweep():
    def compile_(source, *flags):
        command = [need_program("cc"), "-x", "c", "-", *flags]
        subprocess.run(command, input=source, text=True, check=True)

    for name, body in {"libwork.so": "0", "new.so": "1"}.items():
        compile_(f"int work(void) {{ return {body}; }}", "-shared", "-o", name)
    main = "int work(void); int main(void) { work(); }"
    compile_(main, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "work")
    backends = {"a": on_its_third_run("mv new.so libwork.so"), "b": {"argv": "./work"}}
    with pytest.raises(StoppedShortError, match=r"libwork\.so has changed"):
        list(outcomes(backends))


@pytest.mark.parametrize("command", ["./work", "sh -c './work >out'"])
def test_a_program_is_resumed_only_when_it_is_put_back(capsys, command):
    write_script("work", "true")
    commands = [on_its_third_run("echo true >>work")["argv"], command]
    settings = ["plan.max_blocks=3", "tracking.enabled=false", "hydra.run.dir=run"]
    assert call_cli(capsys, "ab", *commands, *settings)[0] == 4
    assert call_cli(capsys, "resume", "run")[0] == 2
    write_script("work", "true")
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert by_arm("run")["B"].blocks == 3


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
def test_arms_may_write_the_programs_that_they_name(backend):
    write_script("work", "true")
    write_script(
        "build", r"printf '#!/bin/sh\ntrue %s %s\n' $1 $$ >work; chmod +x work; sleep 0.02"
    )
    assert {each.status for each in outcomes({"a": backend}, vary={"v": [1, 2]})} == {"ok"}


def test_a_build_that_fails_once_may_build_again():
    write_script("work", "true")
    write_script("build", "echo >>n; [ $(wc -l <n) != 3 ] && sleep 0.02 && echo true $$ >>work")
    seen = outcomes({"a": {"argv": "./work", "prepare": "./build"}})
    assert [each.status == "ok" for each in seen] == [True, True, False, True, True, True]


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
def test_a_setting_with_no_effect_is_named(backend, config, named):
    *_, last = outcomes({"a": backend}, **config)
    assert named in last.caveats["no_effect"] if named else not last.caveats


@pytest.mark.parametrize(
    ("own", "config"),
    [
        ({}, {"grid": {"n": [1, 2]}, "vary": {"n": [3, 4]}}),
        ({"vary": {"n": [3, 4]}}, {"grid": {"n": [1, 2]}}),
        ({"variables": {"n": 3}}, {"grid": {"n": [1, 2]}}),
        ({}, {"shapes": {"small": {"n": 1}}, "vary": {"n": [3, 4]}}),
    ],
)
def test_a_key_with_two_values_is_refused(own, config):
    with pytest.raises(UsageError, match="Keep it in one of them"):
        sweep_of({"a": {"argv": "true {n}", **own}}, **config)


def test_a_value_that_would_be_code_is_refused_before_anything_runs():
    backend = {"argv": ["sh", "-c", "touch ran; eval echo {word}"]}
    with pytest.raises(UsageError, match=r"backends\.a\.argv: {word} is 'a; b'"):
        list(outcomes({"a": backend}, grid={"word": ["plain", "a; b"]}))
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
def test_arms_never_look_alike(labels, shown):
    pairs = zip("ab", labels, strict=True)
    sweep = sweep_of({name: {"argv": "true", "label": label} for name, label in pairs})
    assert [arm.label for arm in sweep.arms] == shown
