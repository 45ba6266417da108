"""The manifest: everything that someone else needs to check a run."""

import hashlib
import re
import uuid
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from orchestrator.journal.records import ArmRecord, Manifest, Resumption
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor
from orchestrator.runners.interface import Identity
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params


def stored_config(sweep: Sweep, redactor: Redactor) -> dict[str, Any]:
    config = sweep.config.model_dump(mode="json")
    if uri := config["tracking"]["uri"]:  # on resume, MLflow's own variables give the credentials
        config["tracking"]["uri"] = re.sub(r"(?<=://)[^/]*@", "", uri)
    return redactor.tree(config)


def describe_run(
    sweep: Sweep,
    identities: Mapping[str, Identity],
    models: Mapping[str, Params],
    system: dict[str, Any],
    command: Sequence[str],
) -> Manifest:
    redactor = sweep.redactor
    config = stored_config(sweep, redactor)
    arms = [
        ArmRecord(
            name=arm.name,
            backend=arm.backend,
            label=redactor.text(arm.label),
            varied=arm.varied,
            settings=redactor.tree(arm.settings.model_dump(mode="json", exclude_none=True)),
            identity=identities[arm.name].facts | (arm.revision.facts if arm.revision else {}),
            sources=[_source_path(*source) for source in identities[arm.name].sources.items()],
        )
        for arm in sweep.arms
    ]
    return Manifest(
        id=uuid.uuid4().hex,
        name=sweep.config.name,
        created=datetime.now(UTC),
        command=Redactor(sweep.config.model_dump(), list(command)).tree(list(command)),
        origin=sweep.origin,
        seed=sweep.seed,
        config=config,
        plan=sweep.plan.model_copy(update={"recover": config["plan"]["recover"]}),
        metric=sweep.metrics[0],
        other_metrics=sweep.metrics[1:],
        cases=list(sweep.cases),
        arms=arms,
        baseline=sweep.baseline,
        comparison_count=sweep.comparison_count,
        models=dict(models),
        system=redactor.tree(system) | {"host": system["host"]},
    )


def continued(
    before: Manifest, now: Manifest, measured_arms: Set[str], grant: Mapping[str, Any]
) -> Manifest:
    """The stored manifest, noting this machine, and with arms that never worked as they are now."""
    devices = {
        arm.name: str(arm.identity["device"]) for arm in now.arms if "device" in arm.identity
    }
    resumption = Resumption(created=now.created, system=now.system, devices=devices, **grant)
    pairs = zip(before.arms, now.arms, strict=True)
    return before.model_copy(
        update={
            "arms": [old if old.name in measured_arms else new for old, new in pairs],
            "models": before.models | now.models,
            "resumptions": [*before.resumptions, resumption],
        }
    )


def write_start(
    directory: RunDirectory, manifest: Manifest, identities: Mapping[str, Identity]
) -> None:
    """The manifest last: with it, the directory is a run."""
    for identity in identities.values():
        for name, text in identity.sources.items():
            directory.write(_source_path(name, text), text)
    if not directory.manifest_file.exists():
        manifest = manifest.model_copy(update={"directory": directory.path})
    config = yaml.safe_dump(manifest.config, sort_keys=False, allow_unicode=True)
    directory.write("config.yaml", config)
    directory.write(directory.manifest_file.name, manifest.model_dump_json(indent=2) + "\n")


def _source_path(name: str, text: str) -> str:
    """Two versions of a kernel often share a file name, so the hash joins it."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"sources/{Path(name).stem}-{digest}{Path(name).suffix}"
