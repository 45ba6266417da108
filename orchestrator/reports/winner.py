"""The settings of the arm that leads a sweep over `vary`, ready to be pasted."""

import re
import shlex
from typing import Any

from orchestrator.analysis.result import Tuning
from orchestrator.analysis.source import Source
from orchestrator.journal.records import ArmRecord, Manifest
from orchestrator.reports.sheet import Remark, Sheet, Verbatim
from orchestrator.spec.selection import matches
from orchestrator.vocabulary import Scalar, spell

_PLAIN_WORD = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_][\w./-]*", re.IGNORECASE)


def winner_sheet(source: Source) -> Sheet:
    ranking = next(iter(source.result.overall_rankings), None)
    best = ranking.best if ranking else []
    if isinstance(tuning := source.result.tuning, Tuning) and tuning.leader and not tuning.command:
        best = [tuning.arm or tuning.leader]
    if not best or not source.runs:
        return []
    arms = ((arm, run.manifest) for run in source.runs for arm in run.manifest.arms)
    arm, manifest = next(pair for pair in arms if pair[0].name == best[0])
    if not arm.varied.keys() - ({"rev"} if "commit" in arm.identity else set()):
        return []
    if manifest.command[1:2] == ["ab"] and "verbatim" in arm.settings:  # its label is its command
        return []
    import yaml

    is_open = len(best) > 1 and not manifest.plan.race
    doubt = ", which has the best estimate," * is_open

    settings = yaml.safe_dump(
        {"backends": {arm.backend: _placed(arm)}}, sort_keys=False, allow_unicode=True
    )
    return [
        Remark(f"To run {arm.label}{doubt} alone, add these overrides:", "fact"),
        Verbatim(shlex.join(_overrides(arm, manifest))),
        Remark("To keep its settings, put this in place of vary:", "fact"),
        Verbatim(settings.rstrip()),
    ]


def _overrides(arm: ArmRecord, manifest: Manifest) -> list[str]:
    """They narrow each axis where it was declared, since `vary` overrides a backend's settings."""
    config = manifest.config
    own = config["backends"][arm.backend].get("vary", {})
    kept = [glob for glob in config["only"] if any(matches(c, [glob]) for c in manifest.cases)]

    def only(name: str) -> str:
        return f"only=[{','.join(map(_as_override, [name, *kept]))}]"

    if config["skip"] or kept != list(config["only"]):  # their globs need the other arms to match
        words = [only(arm.name)]
    else:
        words = [
            f"++{f'backends.{arm.backend}.' * (key in own)}vary.{key}={_as_override(value)}"
            for key, value in arm.varied.items()
        ]
        words += [only(arm.backend)] * (len(config["backends"]) > 1)
    return [*words, *["baseline=null"] * (config["baseline"] is not None)]


def _as_override(value: Scalar) -> str:
    if not isinstance(value, str) or _PLAIN_WORD.fullmatch(value):
        return spell(value)
    # In Hydra's quotes, backslashes are special only before the quote and before an interpolation.
    escaped = re.sub(r'(\\*)("|\$\{)', r"\1\1\\\2", value)
    return '"' + re.sub(r"(\\+)$", r"\1\1", escaped) + '"'


def _placed(arm: ArmRecord) -> dict[str, Any]:
    """Each varied key is a setting, or is in a table of them, such as `defines`."""
    placed: dict[str, Any] = {}
    tables = {name: table for name, table in arm.settings.items() if isinstance(table, dict)}
    for key, value in arm.varied.items():
        holder = next((name for name, table in tables.items() if key in table), None)
        is_setting = holder is None or key in arm.settings
        (placed if is_setting else placed.setdefault(str(holder), {}))[key] = value
    return placed
