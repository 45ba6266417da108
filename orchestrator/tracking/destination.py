"""The store and the experiment that a stored source belongs in."""

import os
from pathlib import Path
from typing import NamedTuple

from orchestrator.analysis.source import Source
from orchestrator.redaction import restore
from orchestrator.tracking.store import DEFAULT_EXPERIMENT, store_uri


class Destination(NamedTuple):
    uri: str
    experiment: str


def destination_of(source: Source, uri: str | None, experiment: str | None) -> Destination:
    """What is not given is what the sweep itself used, so that `sync` completes that record."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    base = Path.cwd()
    if source.runs:
        manifest = source.runs[0].manifest
        tracking = manifest.config["tracking"]
        experiment = experiment or tracking["experiment"]
        # Without its launch directory the run is from another machine, and so is its store.
        if not uri and manifest.origin.launch_dir.is_dir():
            uri, base = restore(tracking["uri"]), manifest.origin.launch_dir
    experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    return Destination(store_uri(uri, base), experiment)
