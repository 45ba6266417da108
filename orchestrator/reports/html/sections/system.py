"""The machines, with their differences first, and what identifies each arm."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestrator.analysis.changes import flatten
from orchestrator.analysis.result import OF_THE_MACHINE
from orchestrator.analysis.source import Source
from orchestrator.reports.formatting import fact
from orchestrator.reports.html.parts import Facts, Part, Section, table
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.sheet import Cell, Grid, Header, Heading
from orchestrator.reports.wording import listed

PLACE = 90
_MOST_NAMES = 12
_Flat = dict[str, Any]


def section(subject: Subject) -> Section | None:
    machines = _machines(subject.source)
    keys = dict.fromkeys(key for machine in machines for key in machine)
    differing = [k for k in keys if any(m.get(k) != machines[0].get(k) for m in machines)]
    shared = flatten(subject.source.system) | (machines[0] if machines else {})
    facts = {key: fact(key, value) for key, value in shared.items() if key not in differing}
    parts: list[Part] = []
    if differing:
        parts += [Heading("Where the machines differ"), table(_differences(machines, differing))]
        parts += [Heading("What they share")] * bool(facts)
    parts += [Facts(facts)] * bool(facts)
    if rows := list(_identities(subject)):
        headers = [Header("setting"), Header("value"), Header("arms")]
        parts += [Heading("Arms"), table(Grid(headers, [("", rows)]))]
    return Section("system", "System", parts) if parts else None


def _machines(source: Source) -> list[_Flat]:
    """A run may have been resumed on another, or after a change."""
    manifests = [run.manifest for run in source.runs]
    later = (own.system for manifest in manifests for own in manifest.resumptions)
    flat = map(flatten, (*(manifest.system for manifest in manifests), *later, *source.systems))
    return list({repr(sorted(own.items())): own for own in flat if own}.values())


def _differences(machines: Sequence[_Flat], keys: Sequence[str]) -> Grid:
    names = [str(machine.get("host", "machine")) for machine in machines]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, start=1)]
    rows = [[Cell(key), *(Cell(fact(key, own.get(key))) for own in machines)] for key in keys]
    return Grid([Header("setting"), *map(Header, names)], [("", rows)])


def _identities(subject: Subject) -> Iterator[list[Cell]]:
    """A value is told once, with the arms that have it."""
    holders: dict[str, dict[str, dict[str, None]]] = {}
    for name, identity in _identity_of_each(subject):
        for key, value in flatten(identity).items():
            holders.setdefault(key, {}).setdefault(fact(key, value), {})[name] = None
    for key, values in holders.items():
        for value, names in values.items():
            arms = "all" if len(names) == len(subject.looks) > 1 else listed([*names], _MOST_NAMES)
            yield [Cell(key), Cell(value), Cell(arms, "dim")]


def _identity_of_each(subject: Subject) -> Iterator[tuple[str, Mapping[str, Any]]]:
    source = subject.source
    for run in source.runs:
        yield from ((arm.label, arm.identity) for arm in run.manifest.arms)
    for row in source.result.measurements:
        stated = (row.settings or {}).items()
        own = {k: v for k, v in stated if k in OF_THE_MACHINE and k not in source.system}
        yield row.shown_as, own
