"""The sections of a report. A module here is one: nothing else needs to name it.

It has `PLACE`, a number by which the sections are ordered, and `section(subject)`, which returns a
`Section`, or None if the result has nothing for it.
"""

import pkgutil
from importlib import import_module

from orchestrator.reports.html.parts import Section
from orchestrator.reports.html.subject import Subject


def sections_of(subject: Subject) -> list[Section]:
    modules = (import_module(f"{__name__}.{own.name}") for own in pkgutil.iter_modules(__path__))
    in_order = sorted(modules, key=lambda module: module.PLACE)
    return [section for module in in_order if (section := module.section(subject))]
