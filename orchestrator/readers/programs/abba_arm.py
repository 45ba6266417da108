"""One saved arm of an A B B A bracket."""

import json
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from orchestrator.analysis.bracket import CONTROLS, PROBLEM, SavedArm
from orchestrator.analysis.result import Measurement
from orchestrator.errors import UsageError
from orchestrator.readers import values
from orchestrator.readers.document import Document, why_not_json
from orchestrator.readers.reader import SECONDS, Part, Reader, Reading
from orchestrator.vocabulary import Scalar

_FEWEST_REPETITIONS = 3


def _read(part: Part) -> Reading:
    arm = _saved_arm(part.records[0].fields, part.path)
    rows = [
        Measurement(
            case={key: value for key, value in arm.controls.items() if key in PROBLEM},
            arm=part.path.stem,
            stage=stage,
            status="ok",
            value=fmean(samples),
            stddev=stdev(samples),
            samples=samples,
            sample_count=len(samples),
            settings={key: value for key, value in arm.controls.items() if key not in PROBLEM},
            **SECONDS,
        )
        for stage, samples in arm.samples.items()
    ]
    return Reading(rows)


def parse(document: Document) -> SavedArm:
    if not document.json_object and (reason := why_not_json(document.text)):
        raise UsageError(reason)
    return _saved_arm(document.json_object, document.path)


def _saved_arm(raw: dict[str, Any], path: Path) -> SavedArm:
    for key in ("repetitions", "gpu_seconds_samples"):
        if key not in raw:
            raise UsageError(f"has no {key}, which an arm file needs.")
    repetitions = values.count(raw["repetitions"], "repetitions")
    if repetitions < _FEWEST_REPETITIONS:
        raise UsageError(
            f"repetitions is {repetitions}, and must be {_FEWEST_REPETITIONS} or more."
        )

    def samples(listed: object, name: str) -> list[float]:
        parsed = values.samples(listed, name)
        if len(parsed) != repetitions:
            raise UsageError(f"{name} has {len(parsed)} samples, but repetitions is {repetitions}.")
        return parsed

    by_stage: dict[str | None, list[float]] = {
        None: samples(raw["gpu_seconds_samples"], "gpu_seconds_samples")
    }
    stages = raw.get("stages") or {}
    if not isinstance(stages, dict):
        raise UsageError("stages should map each stage's name to its samples_seconds.")
    for name, stage in stages.items():
        listed = stage.get("samples_seconds") if isinstance(stage, dict) else None
        by_stage[name] = samples(listed, f"stages.{name}.samples_seconds")
    controls = {key: _scalar(raw[key]) for key in CONTROLS if raw.get(key) is not None}
    return SavedArm(str(path), controls, by_stage)


def _scalar(value: Any) -> Scalar:
    if isinstance(value, bool):
        return value
    return values.setting(value) if isinstance(value, Scalar) else json.dumps(value, sort_keys=True)


READER = Reader("an ABBA arm file", lambda record: "gpu_seconds_samples" in record.fields, _read)
