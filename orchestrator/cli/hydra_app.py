"""Hydra's command line: its flags, its search path and its errors.

This drives Hydra as `@hydra.main` does, which cannot take flags between overrides, drops the
task's result, and exits 1 on a bad config.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from hydra import version
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra

from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.config_files import ConfigFiles
from orchestrator.cli.config_limits import (
    EXPLAINED,
    CheckedFiles,
    check_override,
    refusing,
    resolving,
)
from orchestrator.cli.hydra_errors import explain, words_for
from orchestrator.cli.plan_choice import with_plan_spelt_out
from orchestrator.cli.resolvers import register_resolvers
from orchestrator.errors import UsageError

_SHIPPED_CONFIG = "pkg://orchestrator.conf"
_AXIS_AS_RANGE = re.compile(r"^(\+*(?:[^=]+\.)?(?:grid|vary)\.[^=]+=)(range\([^()']*\))$")
_INSTEAD_OF_FLAGS = {
    "--dry-run": "Write dry_run=true.",
    "--gate": "Write gate=true.",
    "--format": "`orchestrator report RUN_DIR --format FORMAT` prints a run in any format.",
}


Use = Callable[[Hydra, argparse.Namespace, Path | None, list[str]], Exit]


def main(arguments: list[str], use: Use | None = None) -> Exit:
    """`use` takes the place of running the sweep."""
    parser = _parser()
    flags, unknown = parser.parse_known_intermixed_args(arguments)
    _refuse_strays(unknown, flags.overrides)
    for word in flags.overrides:
        check_override(word)
    flags.config_name = flags.config_name or "config"
    # So that a sweep file works without its `# @package _global_`, or with a BOM in front of it.
    flags.overrides = [re.sub(r"^\+sweep=", "+sweep@_global_=", word) for word in flags.overrides]
    if not flags.multirun:  # quoted, it reaches the sweep, which lists it out
        flags.overrides = [_AXIS_AS_RANGE.sub(r"\1'\2'", word) for word in flags.overrides]
    config_dir = Path(flags.config_dir).expanduser().resolve() if flags.config_dir else None
    if config_dir is not None and not config_dir.is_dir():
        raise UsageError(f"--config-dir: {config_dir} is not a directory.")
    hydra = _create_hydra(flags.config_path, config_dir)
    try:
        with refusing():
            flags.overrides = with_plan_spelt_out(hydra, flags.overrides)
        with resolving() if flags.resolve else refusing():
            if _print_if_asked(hydra, parser, flags):
                return Exit()
        from orchestrator.cli.sweep import compose_and_run  # --help does without pydantic

        return (use or compose_and_run)(hydra, flags, config_dir, arguments)
    except EXPLAINED as error:
        raise UsageError(explain(error, hydra, flags, config_dir)) from None
    finally:
        GlobalHydra.instance().clear()


def _parser() -> Parser:
    # Python 3.14 checks help texts as they are added, and one of Hydra's is no string.
    setattr(argparse.ArgumentParser, "_check_help", lambda *_: None)  # noqa: B010
    parser = Parser(
        "orchestrator", parents=[get_args_parser()], add_help=False, conflict_handler="resolve"
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.usage = "orchestrator [-m] [-cd DIR] +sweep=NAME [KEY=VALUE ...]; see --help"
    return parser


def _refuse_strays(unknown: list[str], overrides: list[str]) -> None:
    for flag in (word.partition("=")[0] for word in unknown):
        advice = _INSTEAD_OF_FLAGS.get(flag, "Config keys are written KEY=VALUE; see --help.")
        raise UsageError(f"a sweep has no option {flag}. {advice}")
    for file in (Path(word) for word in overrides if re.fullmatch(r"[^=]*\.ya?ml", word)):
        if file.parent.name == "sweep":
            raise UsageError(f"a sweep's file is not given as a path. Write {words_for(file)}")
        raise UsageError(f"save {file} as DIR/sweep/NAME.yaml, and write -cd DIR +sweep=NAME")


def _create_hydra(config_path: str | None, config_dir: Path | None) -> Hydra:
    version.setbase("1.3")
    register_resolvers()
    SourcesRegistry.instance().register(CheckedFiles)
    own = CheckedFiles.scheme()
    paths = [f"{own}://{Path(config_path).resolve()}"] if config_path else []
    paths.append(_SHIPPED_CONFIG)
    search_path = create_config_search_path(paths[0])
    for path in paths[1:]:
        search_path.prepend("orchestrator", path, SearchPathQuery(provider="schema"))
    if config_dir is not None:
        # In front, so that a file which a later release ships never hides the user's own.
        search_path.prepend(
            "command-line", f"{own}://{config_dir}", SearchPathQuery(provider="main")
        )
    hydra = Hydra.create_main_hydra2("orchestrator", search_path)
    vars(hydra.config_loader)["repository"] = ConfigFiles(search_path)
    return hydra


def _print_if_asked(
    hydra: Hydra, parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> bool:
    name, overrides = flags.config_name, flags.overrides
    if flags.version:
        from importlib import metadata

        print("orchestrator", metadata.version("orchestrator"))
    elif flags.help:
        hydra.app_help(name, parser, flags)
    elif flags.hydra_help:
        hydra.hydra_help(name, parser, flags)
    elif flags.cfg:
        try:
            hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        except ValueError as error:
            raise UsageError(str(error)) from None
    elif flags.info:
        hydra.show_info(flags.info, name, overrides)
    elif flags.shell_completion:
        hydra.shell_completion(name, overrides)
    elif flags.resolve:
        raise UsageError("--resolve goes with --cfg or --help.")
    elif flags.experimental_rerun:
        raise UsageError("--experimental-rerun: manifest.json has the command that repeats a run.")
    else:
        return False
    return True
