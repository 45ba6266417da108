"""Running one sweep, from a plain config to the table and MLflow."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.errors import ExitStatus
from orchestrator.reports.dry_run import render_plan
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep


def run_config(raw: object, origin: Origin, directory: Path, arguments: Sequence[str]) -> int:
    sweep = build_sweep(raw, origin)
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return ExitStatus.FINISHED

    from orchestrator.cli.execute import execute

    unseeded = [word for word in arguments if not word.lstrip("+").startswith("seed=")]
    return execute(sweep, directory, ["orchestrator", *unseeded, f"seed={sweep.seed}"])
