"""The jobs of a multirun, and what tells them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from orchestrator.errors import UsageError
from orchestrator.journal.manifest import stored_config
from orchestrator.journal.records import Member
from orchestrator.redaction import Redactor
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params, Scalar


@dataclass(frozen=True)
class Planned:
    overrides: list[str]
    directory: str
    sweep: Sweep


def warnings_about(jobs: Sequence[Planned]) -> Iterator[str]:
    if any(job.sweep.config.tracking != jobs[0].sweep.config.tracking for job in jobs):
        yield "the jobs differ in `tracking`. A multirun is logged as one, by the first job's."
    own = [_own_values(job, jobs) for job in jobs]
    for key in own[0]:
        if key == "backends" or key.startswith("vary."):
            values = ",".join(dict.fromkeys(str(values[key]).strip("[]") for values in own))
            plus = "" if key == "backends" else "+"
            yield (
                f"sweeping {key} puts the arms in separate jobs, where they are not "
                f"interleaved and get no verdict. To compare them, write '{plus}{key}=[{values}]'."
            )


def describe_members(
    jobs: Sequence[Planned], redactor: Redactor
) -> tuple[list[Member], list[Params]]:
    """The members, and the cases of all of them in the order in which to show them."""
    if len({job.directory for job in jobs}) < len(jobs):
        raise UsageError("hydra.sweep.subdir: it must give each job a directory of its own.")
    if len({tuple(job.overrides) for job in jobs}) < len(jobs):
        raise UsageError("--multirun: two jobs are the same. To repeat a sweep, use seed=1,2.")
    keys = [case.key for job in jobs for case in job.sweep.cases]
    share_cases = len(set(keys)) < len(keys)
    members, cases = [], []
    for job in jobs:
        values = _own_values(job, jobs) if share_cases else {}
        swept = redactor.tree({k: v for k, v in values.items() if k != "shard.index"})
        config = stored_config(job.sweep, redactor)
        own = redactor.tree(_own_words(job, jobs))
        members.append(Member(directory=job.directory, overrides=own, swept=swept, config=config))
        cases += [case.params | swept for case in job.sweep.all_cases]
    return members, list({repr(case): case for case in cases}.values())


def _own_words(job: Planned, jobs: Sequence[Planned]) -> list[str]:
    return [
        word.replace("@_global_", "")
        for index, word in enumerate(job.overrides)
        if any(other.overrides[index] != word for other in jobs)
    ]


def _own_values(job: Planned, jobs: Sequence[Planned]) -> Params:
    values: Params = {}
    for key, _, text in (word.lstrip("+").partition("=") for word in _own_words(job, jobs)):
        value = yaml.safe_load(text) if text.replace(".", "").isalnum() else text
        values[key] = value if isinstance(value, Scalar) else text
    return values
