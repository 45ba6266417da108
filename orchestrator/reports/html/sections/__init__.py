"""The sections of a report. A module here is one: nothing else needs to name it.

It has `PLACE`, a number by which the sections are ordered, and `section(subject)`, which returns a
`Section`, or None if the result has nothing for it.
"""

import pkgutil
from importlib import import_module

from orchestrator.reports.html import plots
from orchestrator.reports.html.parts import Section
from orchestrator.reports.html.subject import Subject


def sections_of(subject: Subject, is_draft: bool = False) -> list[Section]:
    found = [*pkgutil.iter_modules(__path__, f"{__name__}.")]
    if not is_draft:  # importing NumPy and matplotlib takes longer than all the rest
        found += pkgutil.iter_modules(plots.__path__, f"{plots.__name__}.")
    in_order = sorted((import_module(own.name) for own in found), key=lambda module: module.PLACE)
    return [section for module in in_order if (section := module.section(subject))]
