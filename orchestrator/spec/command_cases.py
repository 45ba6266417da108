"""The cases of a sweep over commands, whose values fill `{placeholders}`."""

from collections.abc import Iterator, Sequence

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.arms import Arm
from orchestrator.spec.backends.command import CommandBackend
from orchestrator.spec.cases import Case, flat_entries, product_of
from orchestrator.spec.config import Config


def command_cases(config: Config, arms: Sequence[Arm]) -> Iterator[Case]:
    """Without models, shapes or a grid there is one case, with no parameters."""
    commands = [arm.settings for arm in arms if isinstance(arm.settings, CommandBackend)]
    used = {name for command in commands for name in command.placeholders}
    for key in config.grid.keys() - used:
        hint = suggest(key, used) if used else ""
        raise UsageError(f"grid.{key}: no command uses {{{key}}}. {hint}".strip())
    models, shapes = flat_entries("models", config.models), flat_entries("shapes", config.shapes)
    for model, shape, own, gridded in product_of(models, shapes, config):
        params = {**({"model": model} if model else {}), **own, **gridded}
        yield Case(params=params, model=model, shape=shape)
