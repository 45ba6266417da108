"""`orchestrator ab`: compare commands without writing a config."""

from pathlib import Path

from orchestrator.app.ab import commands_at
from orchestrator.cli.command import Exit, Parser, add_revisions
from orchestrator.cli.command_options import (
    add_command_options,
    apply_settings,
    command_config,
    parse,
    split_words,
)
from orchestrator.cli.exports import add_export_options, export, export_files
from orchestrator.cli.plain_config import apply_setting
from orchestrator.cli.series_options import (
    add_series_options,
    guarded,
    parameters,
    plan_of_runs,
)
from orchestrator.cli.waiting import add_wait_option, must_wait
from orchestrator.journal.naming import repeating_command
from orchestrator.reports.dry_run import render_plan
from orchestrator.reports.formats import FORMATS
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep


def main(arguments: list[str]) -> Exit:
    flags = parse(_parser(), guarded(arguments))
    lines, settings = split_words(flags.words, flags)
    config = command_config(lines, flags, flags.name, parameters(flags))
    files = export_files(flags)
    if flags.sliced:
        apply_setting("plan=sliced", config)
    config["plan"] |= plan_of_runs(flags) | ({"order": "sliced"} if flags.sliced else {})
    config["gate"] = {None: False, "true": True}.get(flags.gate, flags.gate)
    path = apply_settings(config, settings, flags)
    config = commands_at(config, flags.rev, flags.build, flags.repo)
    sweep = build_sweep(config, Origin(launch_dir=Path.cwd()))
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return Exit()

    from orchestrator.app.catch_up import catch_up_after
    from orchestrator.app.later import backlog_of
    from orchestrator.app.sweep import start
    from orchestrator.cli.running import tell, terminal

    command = repeating_command(["ab", *arguments], sweep.seed)
    listener = terminal(flags.format, waits=must_wait(flags))
    ending = start(sweep, path, command, listener, in_backlog=True)
    ended = tell(ending)
    if ending.source:
        export(ending.source, files)
    if listener.waits and not ending.stop:
        catch_up_after(path, backlog_of(sweep.config, sweep.origin), listener.say)
    return ended


def _parser() -> Parser:
    parser = Parser(
        "orchestrator ab",
        description="Time commands in interleaved blocks, and compare each with the first.",
        epilog="Config keys work too: plan.precision=0.01 seed=7 tracking.enabled=false",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="COMMAND", help="each in quotes; the first is the baseline")
    text = "a name for each command in turn"
    add("-n", "--name", "--command-name", action="append", default=[], help=text)
    text = "let commands that only compute take turns every 5 ms, for the smallest differences"
    add("--sliced", action="store_true", help=text)
    add_command_options(parser)
    add_revisions(parser)
    add(
        "--gate",
        nargs="?",
        choices=("true", "strict", "bisect"),
        help="exit 3 if a command is slower or fails; bisect: for `git bisect run`",
    )
    add("--format", choices=FORMATS, default="table")
    add_wait_option(parser)
    add_export_options(parser)
    add_series_options(parser)
    return parser
