"""The command and the config."""

import shlex

import yaml

from orchestrator.reports.html.parts import Code, Fold, Part, Section
from orchestrator.reports.html.subject import Subject

PLACE = 100


def section(subject: Subject) -> Section | None:
    source = subject.source
    commands = dict.fromkeys(shlex.join(run.manifest.command) for run in source.runs)
    parts: list[Part] = [Code(command) for command in commands]
    if source.config:
        config = yaml.safe_dump(source.config, sort_keys=False, allow_unicode=True)
        parts.append(Fold("The whole config", [Code(config)]))
    title = "Repeat this run" if commands else "Settings"
    return Section("repeat", title, parts) if parts else None
