"""From Hydra's command line to a dry run, a sweep or a multirun."""

import argparse
from functools import partial
from pathlib import Path

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from orchestrator.cli.command import Exit
from orchestrator.cli.composed import Invocation
from orchestrator.cli.config_limits import refusing
from orchestrator.cli.git_bisect import without_blame
from orchestrator.cli.yaml_traps import check_own_files
from orchestrator.errors import UsageError
from orchestrator.reports.dry_run import render_plan
from orchestrator.spec.origin import Origin


def compose(
    hydra: Hydra, flags: argparse.Namespace, config_dir: Path | None
) -> tuple[DictConfig | None, Origin]:
    """The config is None for a multirun."""
    options = tuple(hydra.config_loader.get_group_options("backends"))
    origin = Origin(launch_dir=Path.cwd(), config_dir=config_dir, backend_options=options)
    name, overrides = flags.config_name, flags.overrides
    # Composed before Hydra runs it, so that a bad config or a dry run leaves no directory behind.
    with refusing():
        try:
            config = None if flags.multirun else hydra.compose_config(name, overrides, RunMode.RUN)
        except HydraException:
            if hydra.get_mode(name, overrides) != RunMode.MULTIRUN:
                raise
            config = None
    if config is not None:
        check_own_files(hydra, overrides, origin)
    return None if config is None or config.hydra.mode == RunMode.MULTIRUN else config, origin


def compose_and_run(
    hydra: Hydra, flags: argparse.Namespace, config_dir: Path | None, arguments: list[str]
) -> Exit:
    config, origin = compose(hydra, flags, config_dir)
    run = partial(_run, hydra, flags, config, Invocation(origin, tuple(arguments)))
    return without_blame(run) if config is not None and config.get("gate") == "bisect" else run()


def _run(
    hydra: Hydra, flags: argparse.Namespace, config: DictConfig | None, invocation: Invocation
) -> Exit:
    name, overrides = flags.config_name, flags.overrides
    if config is None:
        from orchestrator.cli.multirun import run_multirun

        return run_multirun(hydra, name, overrides, invocation)

    sweep = invocation.sweep_from(config)
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return Exit()

    from orchestrator.app.sweep import start
    from orchestrator.cli.running import tell, terminal

    def task(_: object) -> Exit | UsageError | OSError:
        directory = Path(HydraConfig.get().runtime.output_dir)
        try:
            return tell(start(sweep, directory, invocation.command(sweep.seed), terminal()))
        except (UsageError, OSError) as error:  # raised here, Hydra would put a line before it
            return error

    outcome: Exit | Exception = hydra.run(name, task, overrides).return_value
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
