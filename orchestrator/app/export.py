"""Two arms of a run, as the four files that `abba` reads."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from orchestrator.analysis.stored import read_tally, source_of
from orchestrator.errors import UsageError, suggest
from orchestrator.journal.records import ArmRecord, Job, Manifest
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.arm_files import NAMES, arm_files
from orchestrator.reports.formatting import case_title, shared_params
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import case_key

_LONGEST_FOLDER_NAME = 120


def export(
    run_dir: Path, out: Path | None, arm: str | None, warn: Callable[[str], None]
) -> list[list[Path]]:
    """The four files of each case."""
    directory = RunDirectory(run_dir)
    manifest = directory.read_manifest()
    if manifest.plan.order != "abba" or manifest.metric.unit != "s":
        raise UsageError(f"{directory.path}: arm files need a run in seconds, with plan=abba.")
    a, b = manifest.arms[0], _candidate(manifest, arm)
    [run] = source_of(directory, read_tally(directory)).runs
    jobs: dict[str, list[Job]] = {}
    for job in run.jobs():
        jobs.setdefault(case_key(job.case), []).append(job)
    out = out or directory.path / "abba"

    written, refusals = [], []
    for case, folder in zip(manifest.cases, _folders(manifest.cases), strict=True):
        try:
            files = arm_files(manifest, jobs.get(case.key, []), case, a, b)
        except UsageError as refusal:
            refusals.append(str(refusal))
            continue
        (out / folder).mkdir(parents=True, exist_ok=True)
        paths = [out / folder / f"{name}.json" for name in NAMES]
        for path in paths:
            path.write_text(json.dumps(files[path.stem], indent=2) + "\n", encoding="utf-8")
        written.append(paths)
    if len(refusals) == len(manifest.cases):
        raise UsageError(refusals[0])
    for reason in refusals:
        warn(f"warning: {reason}")
    return written


def _candidate(manifest: Manifest, name: str | None) -> ArmRecord:
    others = {arm.name: arm for arm in manifest.arms[1:]}
    if not others:
        raise UsageError("the run has one arm, and a bracket needs two.")
    if name is None and len(others) > 1:
        raise UsageError(f"--arm: choose the arm to export as B: {', '.join(others)}.")
    if name is not None and name not in others:
        raise UsageError(f"--arm: '{name}' is no arm beside the baseline. {suggest(name, others)}")
    return others[name or next(iter(others))]


def _folders(cases: list[Case]) -> list[str]:
    """Named after what tells the cases apart, so a single case needs none."""
    shared = shared_params(case.params for case in cases)
    titles = (case_title(case.params, shared) for case in cases)
    names = [re.sub(r"[^\w=.-]+", "_", title)[:_LONGEST_FOLDER_NAME] for title in titles]
    if len({name.casefold() for name in names}) < len(names):
        return [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return names
