"""Hydra's command line: composing a config, and handing it on as plain values.

This drives Hydra as `@hydra.main` does, which cannot take flags between overrides, drops the
task's result, and exits 1 on a bad config.
"""

import argparse
import secrets
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from orchestrator.cli.hydra_errors import explain
from orchestrator.errors import ExitStatus, UsageError

_SHIPPED_CONFIG = "pkg://orchestrator.conf"

# At import, because a launcher's workers import this module to unpickle the task.
OmegaConf.register_new_resolver(
    "unique", lambda: secrets.token_hex(3), use_cache=True, replace=True
)


@dataclass(frozen=True)
class _Task:
    config_dir: Path | None
    backend_options: tuple[str, ...]

    def __call__(self, config: DictConfig) -> int:
        from orchestrator.cli.sweep import run_config
        from orchestrator.spec.origin import Origin

        hydra = HydraConfig.get()
        directory = Path(hydra.runtime.output_dir)
        origin = Origin(
            launch_dir=Path(hydra.runtime.cwd),
            config_dir=self.config_dir,
            backend_options=self.backend_options,
        )
        flags = ["-cd", str(self.config_dir)] if self.config_dir else []
        try:
            raw = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
            return run_config(raw, origin, directory, [*flags, *hydra.overrides.task])
        except (UsageError, OmegaConfBaseException) as error:
            print(
                f"error: {error if isinstance(error, UsageError) else explain(error)}",
                file=sys.stderr,
            )
            return ExitStatus.BAD_USAGE
        finally:
            with suppress(OSError):
                directory.rmdir()  # Hydra made it; it is empty after a dry run or a bad config


def main(arguments: list[str]) -> int:
    parser = _parser()
    flags = parser.parse_intermixed_args(arguments)
    config_dir = Path(flags.config_dir).expanduser().resolve() if flags.config_dir else None
    if config_dir is not None and not config_dir.is_dir():
        raise UsageError(f"--config-dir: {config_dir} is not a directory.")
    hydra = _create_hydra(flags.config_path, config_dir)
    flags.config_name = flags.config_name or "config"
    try:
        if _print_if_asked(hydra, parser, flags):
            return ExitStatus.FINISHED
        task = _Task(config_dir, tuple(hydra.config_loader.get_group_options("backends")))
        return _run(hydra, flags, task)
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        raise UsageError(explain(error, hydra, flags.config_name, flags.overrides)) from None
    finally:
        GlobalHydra.instance().clear()


def _parser() -> argparse.ArgumentParser:
    """Python 3.14 checks help texts as they are added, and one of Hydra's is no string."""
    setattr(argparse.ArgumentParser, "_check_help", lambda *_: None)  # noqa: B010
    parser = get_args_parser()
    parser.prog = "orchestrator"
    parser.usage = "orchestrator [-m] [-cd DIR] +sweep=NAME [KEY=VALUE ...]; see --help"
    return parser


def _create_hydra(config_path: str | None, config_dir: Path | None) -> Hydra:
    version.setbase("1.3")
    primary = f"file://{Path(config_path).resolve()}" if config_path else _SHIPPED_CONFIG
    search_path = create_config_search_path(primary)
    if config_dir is not None:
        search_path.append("command-line", f"file://{config_dir}")
    if config_path:
        search_path.append("orchestrator", _SHIPPED_CONFIG)
    return Hydra.create_main_hydra2("orchestrator", search_path)


def _print_if_asked(
    hydra: Hydra, parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> bool:
    name, overrides = flags.config_name, flags.overrides
    if flags.help:
        hydra.app_help(name, parser, flags)
    elif flags.hydra_help:
        hydra.hydra_help(name, parser, flags)
    elif flags.cfg:
        hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, name, overrides)
    elif flags.shell_completion:
        hydra.shell_completion(name, overrides)
    elif flags.resolve:
        raise UsageError("--resolve goes with --cfg or --help.")
    elif flags.experimental_rerun:
        raise UsageError(
            "--experimental-rerun: a run's manifest.json has the command that repeats it."
        )
    else:
        return False
    return True


def _run(hydra: Hydra, flags: argparse.Namespace, task: _Task) -> int:
    name, overrides = flags.config_name, flags.overrides
    # Composing is slow, so the config is asked for its mode only if it may have one.
    may_set_mode = task.config_dir or flags.config_path or any("hydra.mode" in o for o in overrides)
    if flags.multirun or (may_set_mode and hydra.get_mode(name, overrides) == RunMode.MULTIRUN):
        batches: Any = hydra.multirun(name, task, [*overrides, "hydra.mode=MULTIRUN"])
        return max(int(job.return_value) for batch in batches for job in batch)
    return int(hydra.run(name, task, overrides).return_value)
