"""`orchestrator ab`: compare commands without writing a config."""

import argparse
import re
import shutil
from pathlib import Path

from orchestrator.app.ab import Commands, ab_config
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.plain_config import apply_setting, default_config
from orchestrator.errors import UsageError
from orchestrator.journal.naming import new_run_path, repeating_command
from orchestrator.reports.dry_run import render_plan
from orchestrator.reports.formats import FORMATS
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep

_SETTING = re.compile(r"\+*(?:[a-z_]+(?:\.\w+)+=|[a-z_]+=\S*$|name=)")
_ASSIGNMENTS = re.compile(r"""(?:\w+=(?:'[^']*'|"[^"]*"|\S)*\s*)+""")
_BUILT_INS = (".", ":", "cd", "command", "eval", "exec")
_FLAGS_OF_THE_PLAN = {
    "--warmup": ("warmup", "discarded executions before each timed one (default: only once)"),
    "--timeout": ("timeout_s", "seconds for one job (default: 600)"),
    "--budget": ("budget_s", "seconds after which no new block starts (default: 600)"),
}
_FOR_ALL_OR_EACH = {
    "prepare": ("COMMAND", "run before each timed execution, untimed"),
    "cleanup": ("COMMAND", "run after each timed execution, untimed"),
    "cwd": ("DIR", "where the commands run"),
}


def main(arguments: list[str]) -> Exit:
    # A bare --gate must not swallow the command after it.
    flags = _parser().parse_intermixed_args(
        [re.sub("^--gate$", "--gate=true", a) for a in arguments]
    )
    commands = [word for word in flags.words if not _SETTING.match(word)]
    for word in filter(_SETTING.match, flags.words):
        _refuse_if_a_command(word, flags.shell, len(commands))
    settings = [word.lstrip("+") for word in flags.words if _SETTING.match(word)]
    settings.sort(key=lambda word: not word.startswith("plan="))  # a key wins over a whole plan
    for key, _ in _FLAGS_OF_THE_PLAN.values():
        settings += [f"plan.{key}={getattr(flags, key)}"] * (getattr(flags, key) is not None)

    config = ab_config(default_config(), _commands(commands, flags))
    config["gate"] = {None: False, "true": True, "strict": "strict"}[flags.gate]
    config["plan"]["metrics"] = list(dict.fromkeys(flags.metric)) or None
    for setting in settings:
        apply_setting(setting, config)
    path = config.pop("hydra", {}).get("run", {}).get("dir") or new_run_path()
    sweep = build_sweep(config, Origin(launch_dir=Path.cwd()))
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return Exit()

    from orchestrator.app.sweep import start
    from orchestrator.cli.running import tell, terminal

    command = repeating_command(["ab", *arguments], sweep.seed)
    return tell(start(sweep, Path(str(path)), command, terminal(flags.format)))


def _parser() -> Parser:
    parser = Parser(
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
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="for all commands")
    for key, (metavar, meaning) in _FOR_ALL_OR_EACH.items():
        help_text = f"{meaning}; give one for all commands, or one for each"
        add(f"--{key}", action="append", default=[], metavar=metavar, help=help_text)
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
    add(
        "--leftovers",
        choices=("wait", "end"),
        help="what becomes of processes that outlive a command (default: wait, and time them)",
    )
    add("--metric", action="append", default=[], metavar="NAME", help="each that gets a verdict")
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


def _commands(lines: list[str], flags: argparse.Namespace) -> Commands:
    shared = {key: getattr(flags, key) for key in ("shell", "timing", "output")}
    shared |= {"leftovers": flags.leftovers} if flags.leftovers else {}
    given = {key: values for key in _FOR_ALL_OR_EACH if (values := getattr(flags, key))}
    return Commands(lines, flags.name, shared | {"env": _environment(flags.env)}, given)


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
