"""Starting a run directory: everything that someone else needs to check the run."""

import hashlib
import platform
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import yaml

from orchestrator.journal.records import SECONDS, ArmRecord, Manifest
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.runners.interface import Identity
from orchestrator.spec.sweep import Sweep


def start_run(
    directory: RunDirectory,
    sweep: Sweep,
    identities: Mapping[str, Identity],
    command: Sequence[str],
) -> Manifest:
    config = sweep.config.model_dump(mode="json")
    arms = [
        ArmRecord(
            name=arm.name,
            backend=arm.backend,
            label=arm.label,
            varied=arm.varied,
            settings=arm.settings.model_dump(mode="json", exclude_none=True),
            identity=identities[arm.name].facts,
            sources=[
                _keep_source(directory, name, text)
                for name, text in identities[arm.name].sources.items()
            ],
        )
        for arm in sweep.arms
    ]
    manifest = Manifest(
        id=uuid.uuid4().hex,
        name=sweep.config.name,
        created=datetime.now(UTC),
        command=list(command),
        origin=sweep.origin,
        seed=sweep.seed,
        config=config,
        plan=sweep.plan,
        metric=SECONDS,
        cases=list(sweep.cases),
        arms=arms,
        baseline=sweep.baseline,
        comparison_count=sweep.comparison_count,
        system={"host": platform.node()},
    )
    directory.write("config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    directory.journal_file.touch()
    directory.write_manifest(manifest)
    return manifest


def _keep_source(directory: RunDirectory, name: str, text: str) -> str:
    """Two versions of a kernel often share a file name, so the hash joins it."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    path = f"sources/{Path(name).stem}-{digest}{Path(name).suffix}"
    directory.write(path, text)
    return path
