"""Telling apart foreign rows that name the same case and arm, so that none is merged or lost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from orchestrator.analysis.result import CIRCUMSTANCES, Measurement
from orchestrator.vocabulary import Params, case_key, describe


def distinguish(rows: Sequence[Measurement]) -> list[Measurement]:
    """An arm's name gains the settings in which its rows differ, and a repeat gains `#2`."""
    by_arm: dict[str, dict[tuple[str, str | None], list[int]]] = defaultdict(dict)
    for index, row in enumerate(rows):
        by_arm[row.arm].setdefault((case_key(row.case), row.stage), []).append(index)
    renamed = list(rows)
    for arm, groups in by_arm.items():
        if all(len(group) == 1 for group in groups.values()):
            continue
        facts = {index: _facts(rows[index]) for group in groups.values() for index in group}
        keys = _telling_keys([[facts[i] for i in g] for g in groups.values() if len(g) > 1])
        for group in groups.values():
            seen: Counter[str] = Counter()
            for index in group:
                told = {key: facts[index][key] for key in keys if key in facts[index]}
                name = f"{arm}:{describe(told, ',')}" if told else arm
                seen[name] += 1
                name += f" #{seen[name]}" if seen[name] > 1 else ""
                renamed[index] = rows[index].model_copy(update={"arm": name, "backend": arm})
    return renamed


def _facts(row: Measurement) -> Params:
    path = PurePath(row.source or "")
    return {**(row.settings or {}), "folder": path.parent.name or "."}


def _telling_keys(clashes: list[list[Params]]) -> list[str]:
    every_key = dict.fromkeys(key for clash in clashes for facts in clash for key in facts)
    tunings = [key for key in every_key if key not in CIRCUMSTANCES]
    keys = [
        key
        for key in tunings
        if any(len({facts[key] for facts in clash if key in facts}) > 1 for clash in clashes)
    ]

    def kinds(chosen: list[str]) -> int:
        return sum(len({tuple(map(facts.get, chosen)) for facts in clash}) for clash in clashes)

    # A table leaves out the columns that are at their default, so absence can tell rows apart too.
    told = kinds(keys)
    for key in (*tunings, *CIRCUMSTANCES):
        if key in every_key and key not in keys and (more := kinds([*keys, key])) > told:
            keys, told = [*keys, key], more
    return keys
