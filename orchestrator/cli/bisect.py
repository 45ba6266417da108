"""`orchestrator bisect`: find the commit that made a command or a sweep slower."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.app.bisect_plan import COMMAND_PLAN, Request, plan_bisection
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.command_options import (
    add_command_options,
    apply_settings,
    command_config,
    parse,
    split_words,
)
from orchestrator.cli.waiting import add_wait_option, must_wait
from orchestrator.errors import UsageError
from orchestrator.reports.bisect_progress import dry_run_text
from orchestrator.reports.formats import FORMATS
from orchestrator.spec.origin import Origin

if TYPE_CHECKING:
    from hydra._internal.hydra import Hydra

_CHOOSES_A_SWEEP = re.compile(r"\+*(sweep|backends)(@\S+)?=")
_HYDRAS_FLAGS = {"-cd": "--config-dir", "-cn": "--config-name", "-cp": "--config-path"}
_ALSO_FOR_A_SWEEP = ("metric", "warmup", "timeout_s", "budget_s")
Start = Callable[[Any, Origin, Path], Exit]


def main(arguments: list[str]) -> Exit:
    flags = parse(_parser(), arguments)

    def start(config: Any, origin: Origin, path: Path) -> Exit:
        request = Request(flags.good, flags.bad, flags.build, flags.repo)
        bisecting = plan_bisection(config, origin, request, arguments)
        if bisecting.config.dry_run:
            print(dry_run_text(bisecting.record))
            return Exit()

        from orchestrator.app.bisect import bisect
        from orchestrator.cli.running import tell, terminal

        return tell(bisect(bisecting, path, terminal(flags.format, waits=must_wait(flags))))

    if flags.for_hydra or any(map(_CHOOSES_A_SWEEP.match, flags.words)):
        return _with_a_sweep(flags, start)
    lines, settings = split_words(flags.words, flags)
    if len(lines) != 1:
        raise UsageError(
            f"after GOOD and BAD, give one command in quotes, not {len(lines)}; or a sweep's "
            "arguments, such as -cd DIR +sweep=NAME."
        )
    config = command_config(lines, flags)
    config |= {"name": "bisect", "plan": config["plan"] | COMMAND_PLAN}
    return start(config, Origin(launch_dir=Path.cwd()), apply_settings(config, settings, flags))


def _with_a_sweep(flags: argparse.Namespace, start: Start) -> Exit:
    from orchestrator.cli import hydra_app
    from orchestrator.cli.composed import resolved
    from orchestrator.cli.config_limits import resolving
    from orchestrator.cli.sweep import compose

    of_commands = Parser("", add_help=False)
    add_command_options(of_commands)
    for option in (each for each in of_commands._actions if each.dest not in _ALSO_FOR_A_SWEEP):
        if getattr(flags, option.dest) != option.default:
            flag = option.option_strings[-1]
            raise UsageError(f"{flag} is for a command. In a sweep, the backend has a key for it.")

    def use(hydra: "Hydra", own: argparse.Namespace, folder: Path | None, _: list[str]) -> Exit:
        composed, origin = compose(hydra, own, folder)
        if composed is None:
            raise UsageError("a bisection cannot be a multirun. Give each key one value.")
        config: Any = resolved(composed)
        config["plan"] |= {"metrics": flags.metric} if flags.metric else {}
        apply_settings(config, [], flags)
        with resolving():
            path = Path(composed.hydra.run.dir)
        return start(config, origin, path)

    return hydra_app.main([*flags.for_hydra, *flags.words], use)


def _parser() -> Parser:
    parser = Parser(
        "orchestrator bisect",
        description="Find the commit between GOOD and BAD that made a command or a sweep slower, "
        "or faster, and confirm it against its parent.",
        epilog="Config keys work too: plan.margin=0.01 plan.precision=0.005 dry_run=true. "
        "--budget and plan.max_blocks are for each step.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("good", metavar="GOOD", help="a revision from before the change")
    add("bad", metavar="BAD", help="a later one, from after it")
    add("words", nargs="*", metavar="COMMAND", help="in quotes; or a sweep's arguments")
    add("--build", metavar="COMMAND", help="a shell's line that builds each commit, untimed")
    add("--repo", metavar="DIR", help="the repository (default: the one here)")
    for short, long in _HYDRAS_FLAGS.items():
        add(
            short,
            long,
            action="append",
            default=[],
            dest="for_hydra",
            type=f"{long}={{}}".format,
            metavar=long.rpartition("-")[2].upper(),
            help="as in a sweep",
        )
    add_command_options(parser)
    add("--format", choices=FORMATS, default="table")
    add_wait_option(parser)
    return parser
