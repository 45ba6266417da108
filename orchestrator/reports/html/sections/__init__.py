"""The sections of a report. A module here is one: nothing else needs to name it.

It has `PLACE`, a number by which the sections are ordered, and `section(subject)`, which returns a
`Section`, or None if the result has nothing for it.
"""

import pkgutil
from importlib import import_module

from orchestrator.reports.html.parts import Section
from orchestrator.reports.html.subject import Subject

# Importing NumPy and matplotlib takes longer than all the rest.
_NOT_IN_A_DRAFT = ("curves", "roofline", "timeline", "trade_offs")


def sections_of(subject: Subject, is_draft: bool = False) -> list[Section]:
    names = (own.name for own in pkgutil.iter_modules(__path__))
    wanted = (name for name in names if not (is_draft and name in _NOT_IN_A_DRAFT))
    modules = (import_module(f"{__name__}.{name}") for name in wanted)
    in_order = sorted(modules, key=lambda module: module.PLACE)
    return [section for module in in_order if (section := module.section(subject))]
