"""The options that say how commands are run, and the config that follows from them."""

import argparse
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.app.ab import Commands, ab_config
from orchestrator.cli.command import Parser
from orchestrator.cli.hyperfine_options import add_hyperfine_options, backend_settings, spelt_out
from orchestrator.cli.plain_config import apply_setting, default_config
from orchestrator.errors import UsageError
from orchestrator.journal.naming import new_run_path
from orchestrator.vocabulary import Scalar, spell

_SETTING = re.compile(r"\+*(?:[a-z_]+(?:\.\w+)+=|[a-z_]+=\S*$|name=)")
_ASSIGNMENTS = re.compile(r"""(?:\w+=(?:'[^']*'|"[^"]*"|\S)*\s*)+""")
_BUILT_INS = (".", ":", "cd", "command", "eval", "exec")
_FLAGS_OF_THE_PLAN = {
    "--warmup": ("warmup", "discarded executions before each timed one (default: only once)"),
    "--timeout": ("timeout_s", "seconds for one job (default: 600)"),
    "--budget": ("budget_s", "seconds after which no new block starts (default: 600)"),
}
_FOR_ALL_OR_EACH = {
    ("-p", "--prepare"): ("COMMAND", "run before each timed execution, untimed"),
    ("--cleanup",): ("COMMAND", "run after each timed execution, untimed"),
    ("--cwd",): ("DIR", "where the commands run"),
}


def add_command_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--shell",
        action="store_true",
        help="run commands through /bin/sh, whose start is timed too",
    )
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="for all commands")
    for spellings, (metavar, meaning) in _FOR_ALL_OR_EACH.items():
        help_text = f"{meaning}; give one for all commands, or one for each"
        add(*spellings, action="append", default=[], metavar=metavar, help=help_text)
    add(
        "--timing",
        choices=("wall", "reported"),
        default="wall",
        help="reported: they time themselves",
    )
    add(
        "--output",
        choices=("discard", "log", "null", "pipe", "inherit"),
        default="discard",
        help="what becomes of their stdout",
    )
    add(
        "--leftovers",
        choices=("wait", "end"),
        help="what becomes of processes that outlive a command (default: wait, and time them)",
    )
    add("--metric", action="append", default=[], metavar="NAME", help="each that gets a verdict")
    for flag, (key, meaning) in _FLAGS_OF_THE_PLAN.items():
        add(flag, dest=key, metavar="N", help=meaning)
    add_hyperfine_options(parser)


def parse(parser: Parser, arguments: Sequence[str]) -> argparse.Namespace:
    # A bare --gate must not swallow the command after it, nor its value pass for a command.
    words: list[str] = []
    for word in arguments:
        if words[-1:] == ["--gate"] and word in ("strict", "bisect"):
            words[-1] = f"--gate={word}"
        else:
            words.append(word)
    words = [re.sub("^--gate$", "--gate=true", word) for word in words]
    return parser.parse_intermixed_args([*map(spelt_out, words)])


def split_words(words: Sequence[str], flags: argparse.Namespace) -> tuple[list[str], list[str]]:
    """The commands, and the KEY=VALUE settings."""
    lines = [word for word in words if not _SETTING.match(word)]
    for word in filter(_SETTING.match, words):
        _refuse_if_a_command(word, flags.shell or bool(flags.shell_command), len(lines))
    return lines, [word.lstrip("+") for word in words if _SETTING.match(word)]


def command_config(
    lines: list[str],
    flags: argparse.Namespace,
    names: Sequence[str] = (),
    parameters: Mapping[str, list[Scalar]] | None = None,
) -> dict[str, Any]:
    """A backend for each line."""
    parameters = parameters or {}
    shared = {"shell": flags.shell, "timing": flags.timing, "env": _environment(flags.env)}
    shared["output"] = "discard" if flags.output == "null" else flags.output
    shared |= {"leftovers": flags.leftovers} if flags.leftovers else {}
    pasted = [spell(value) for values in parameters.values() for value in values]
    hooks = {"prepare": flags.prepare, "cleanup": flags.cleanup}
    for_all, given = backend_settings(flags, [*lines, *pasted], hooks)
    given |= {"cwd": flags.cwd} if flags.cwd else {}
    commands = Commands(lines, list(names), shared | for_all, given, dict(parameters))
    config = ab_config(default_config(), commands)
    config["plan"] |= {"warmup": 0} if flags.first_warmups == 0 else {}
    config["plan"]["metrics"] = list(dict.fromkeys(flags.metric)) or None
    return config


def apply_settings(
    config: dict[str, Any], settings: Sequence[str], flags: argparse.Namespace
) -> Path:
    """Changes `config`, and returns where the run is to be stored."""
    words = sorted(settings, key=lambda word: not word.startswith("plan="))  # a key wins over it
    for key, _ in _FLAGS_OF_THE_PLAN.values():
        words += [f"plan.{key}={getattr(flags, key)}"] * (getattr(flags, key) is not None)
    for word in words:
        apply_setting(word, config)
    return Path(str(config.pop("hydra", {}).get("run", {}).get("dir") or new_run_path()))


def _refuse_if_a_command(word: str, is_shell: bool, command_count: int) -> None:
    """`name=x printenv name` is a setting with spaces in it, and also a line for a shell."""
    if not (assigning := _ASSIGNMENTS.match(word)):
        return
    program = word[assigning.end() :].partition(" ")[0]
    is_program = "/" in program or program in _BUILT_INS or shutil.which(program) is not None
    # Without a shell it could not run, so beside two commands `name=smoke test` is a name.
    could_be_meant = is_shell or command_count < 2 or program.startswith(("/", "./", "../"))
    if could_be_meant and (is_program or re.search(r"[;&|`$<>]", word)):
        raise UsageError(
            f"{word!r} could be a setting or a command. For a setting, put + in front of it; for "
            "a command, put a space in front of it, and use --shell."
        )


def _environment(entries: list[str]) -> dict[str, str]:
    environment: dict[str, str] = {}
    for name, equals, value in (entry.partition("=") for entry in entries):
        if not equals:
            raise UsageError(f"--env: write NAME=VALUE, not '{name}'.")
        if environment.setdefault(name, value) != value:
            raise UsageError(
                f"--env is for all commands, and gives {name} two values. To compare them, give "
                f"the command once, with --env '{name}={{x}}' 'vary.x=[FIRST,SECOND]'."
            )
    return environment
