"""The command and the config."""

import shlex

import yaml

from orchestrator.reports.html.parts import Code, Fold, Part, Section
from orchestrator.reports.html.subject import Subject

PLACE = 100
_MOST_CONFIGS = 20


def section(subject: Subject) -> Section | None:
    source = subject.source
    commands = dict.fromkeys(shlex.join(run.manifest.command) for run in source.runs)
    parts: list[Part] = [Code(command) for command in commands]
    if source.config:
        configs = source.job_configs or [source.config]
        is_alike = all(own | {"shard": None} == source.config | {"shard": None} for own in configs)
        shown = [source.config] if is_alike else configs[:_MOST_CONFIGS]
        for job, own in enumerate(shown):
            config = yaml.safe_dump(own, sort_keys=False, allow_unicode=True)
            name = "The whole config" if is_alike else f"The config of job {job}"
            parts.append(Fold(name, [Code(config)]))
    title = "Repeat this run" if commands else "Settings"
    return Section("repeat", title, parts) if parts else None
