"""`orchestrator ab`: compare commands without writing a config."""

import argparse
import re
from importlib.resources import files
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import yaml

from orchestrator.errors import ExitStatus, UsageError, suggest
from orchestrator.journal.naming import new_run_path, repeating_command
from orchestrator.redaction import Redactor
from orchestrator.reports.dry_run import render_plan
from orchestrator.reports.formats import FORMATS
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep

# One execution a job: the closer A and B run in time, the less drift comes between them.
_PLAN = {"warmup": "once", "samples": 1, "min_time_s": 0, "max_blocks": 300}
_LONGEST_LABEL = 200
_SETTING = re.compile(r"\+*(?:[a-z_]+(?:\.\w+)+=|[a-z_]+=\S*$|name=)")
_FLAGS_OF_THE_PLAN = {
    "--warmup": ("warmup", "discarded executions before each timed one (default: only once)"),
    "--timeout": ("timeout_s", "seconds for one job (default: 600)"),
    "--budget": ("budget_s", "seconds after which no new block starts (default: 600)"),
}


def main(arguments: list[str]) -> int:
    # A bare --gate must not swallow the command after it.
    flags = _parser().parse_intermixed_args(
        [re.sub("^--gate$", "--gate=true", a) for a in arguments]
    )
    commands = [word for word in flags.words if not _SETTING.match(word)]
    settings = [word.lstrip("+") for word in flags.words if _SETTING.match(word)]
    for key, _ in _FLAGS_OF_THE_PLAN.values():
        settings += [f"plan.{key}={getattr(flags, key)}"] * (getattr(flags, key) is not None)

    config = _shipped("config")
    del config["defaults"], config["hydra"]
    config |= {"name": "ab", "backends": _backends(commands, flags), "plan": config["plan"] | _PLAN}
    config["gate"] = {None: False, "true": True, "strict": "strict"}[flags.gate]
    for setting in settings:
        _apply(setting, config)
    path = config.pop("hydra", {}).get("run", {}).get("dir") or new_run_path()
    sweep = build_sweep(config, Origin(launch_dir=Path.cwd()))
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return ExitStatus.FINISHED

    from orchestrator.cli.execute import start

    command = repeating_command(["ab", *arguments], sweep.seed)
    return start(sweep, Path(str(path)), command, flags.format)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "orchestrator ab",
        description="Time commands in interleaved blocks, and compare each with the first.",
        epilog="Config keys work too: plan.precision=0.01 seed=7 tracking.enabled=false",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="COMMAND", help="each in quotes; the first is the baseline")
    add("-n", "--name", action="append", default=[], help="a name for each command in turn")
    add(
        "--shell",
        action="store_true",
        help="run commands through /bin/sh, whose start is timed too",
    )
    add("--prepare", metavar="COMMAND", help="run before each timed execution, untimed")
    add("--cleanup", metavar="COMMAND", help="run after each timed execution, untimed")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="for all commands")
    add("--cwd", metavar="DIR", help="where the commands run")
    add(
        "--timing",
        choices=("wall", "reported"),
        default="wall",
        help="reported: they time themselves",
    )
    add(
        "--output",
        choices=("discard", "log"),
        default="discard",
        help="what becomes of their stdout",
    )
    for flag, (key, meaning) in _FLAGS_OF_THE_PLAN.items():
        add(flag, dest=key, metavar="N", help=meaning)
    add(
        "--gate",
        nargs="?",
        choices=("true", "strict"),
        help="exit 3 if a command is slower or fails",
    )
    add("--format", choices=FORMATS, default="table")
    return parser


def _backends(commands: list[str], flags: argparse.Namespace) -> dict[str, dict[str, Any]]:
    if not 1 <= len(commands) <= len(ascii_uppercase):
        raise UsageError(f"ab takes from 1 to 26 commands, each in quotes, not {len(commands)}.")
    names = [*flags.name, *ascii_uppercase[len(flags.name) : len(commands)]]
    if len(names) != len(commands) or len({n.replace(".", "_") for n in names}) < len(names):
        raise UsageError("--name: give at most one for each command, and no two alike.")
    for entry in (entry for entry in flags.env if "=" not in entry):
        raise UsageError(f"--env: write NAME=VALUE, not '{entry}'.")
    shared = {
        key: getattr(flags, key)
        for key in ("shell", "prepare", "cleanup", "cwd", "timing", "output")
    }
    shared |= {"runner": "command", "env": dict(entry.split("=", 1) for entry in flags.env)}
    redactor = Redactor(commands, shared)
    return {
        name.replace(".", "_"): shared
        | {
            "argv": command,
            # Redacted before it is cut, or half a secret could remain.
            "label": (name if name in flags.name else redactor.text(f"{name}: {command}"))[
                :_LONGEST_LABEL
            ],
        }
        for name, command in zip(names, commands, strict=True)
    }


def _shipped(name: str) -> dict[str, Any]:
    return dict(yaml.safe_load(files("orchestrator.conf").joinpath(f"{name}.yaml").read_text()))


def _apply(setting: str, config: dict[str, Any]) -> None:
    from omegaconf import OmegaConf  # reads values as Hydra's command line does
    from omegaconf.errors import OmegaConfBaseException

    key, _, text = setting.partition("=")
    if key == "plan":
        plans = [
            path.name.removesuffix(".yaml")
            for path in files("orchestrator.conf").joinpath("plan").iterdir()
        ]
        if text not in plans:
            raise UsageError(f"plan: there is no '{text}'. {suggest(text, sorted(plans))}")
        config["plan"] |= _shipped(f"plan/{text}")
        return
    try:
        value = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))["value"]  # type: ignore[index, call-overload]
    except (yaml.YAMLError, OmegaConfBaseException):
        value = text
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(config := config.setdefault(parent, {}), dict):
            raise UsageError(f"{key}: {parent} has no keys under it.")
    config[last] = value
