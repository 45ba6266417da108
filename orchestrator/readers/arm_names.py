"""Telling apart foreign rows that name the same case and arm, so that none is merged or lost."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from itertools import groupby
from pathlib import PurePath

from orchestrator.analysis.result import CIRCUMSTANCES, Measurement, Note
from orchestrator.llama_output.names import name_of_backend
from orchestrator.readers.llama_log import FileName
from orchestrator.vocabulary import Params, case_key, describe

_GPU = "gpu_info"
_CIRCUMSTANCES = (*CIRCUMSTANCES, "file")


def distinguish(rows: Sequence[Measurement], anonymous: Container[str | None]) -> list[Measurement]:
    """An arm's name gains the settings in which its rows differ, and a repeat gains `#2`.

    `anonymous` holds the files whose own names may tell their rows apart.
    """
    rows = _with_one_spelling(rows)
    by_arm: dict[str, dict[tuple[str, str, str | None], list[int]]] = defaultdict(dict)
    for index, row in enumerate(rows):
        by_arm[row.arm].setdefault((case_key(row.case), row.metric, row.stage), []).append(index)
    renamed = list(rows)
    for arm, groups in by_arm.items():
        if all(len(group) == 1 for group in groups.values()):
            continue
        facts = {
            index: _facts(rows[index], anonymous) for group in groups.values() for index in group
        }
        keys = _telling_keys([[facts[i] for i in g] for g in groups.values() if len(g) > 1])
        for group in groups.values():
            seen: Counter[str] = Counter()
            for index in group:
                told = {key: facts[index][key] for key in keys if key in facts[index]}
                name = f"{arm}:{describe(told, ',')}" if told else arm
                seen[name] += 1
                name += f" #{seen[name]}" if seen[name] > 1 else ""
                names = {"arm": name, "backend": arm}
                if gpus := str(told.get(_GPU, "")):
                    label = name.replace(gpus, _counted_gpus(gpus), 1)
                    names |= {"label": label} if label != name else {}
                renamed[index] = rows[index].model_copy(update=names)
    return renamed


def _counted_gpus(gpus: str) -> str:
    """`8× RTX 4090`, where a log names each of them."""
    runs = ((gpu, len([*alike])) for gpu, alike in groupby(gpus.split(", ")))
    return ", ".join(f"{count}× {gpu}" if count > 1 else gpu for gpu, count in runs)


def _with_one_spelling(rows: Sequence[Measurement]) -> list[Measurement]:
    """A backend keeps the name that its files give it, unless they give it several."""
    spellings = defaultdict(set)
    for arm in {row.arm for row in rows if row.metric == "tokens_per_sec"}:
        spellings[name_of_backend(arm)].add(arm)
    names = {arm: name for name, arms in spellings.items() if len(arms) > 1 for arm in arms}
    return [
        row.model_copy(update={"arm": names[row.arm]}) if row.arm in names else row for row in rows
    ]


def unlike_gpus(rows: Sequence[Measurement]) -> list[Note]:
    """Where backends meet in one case, a difference of GPUs would pass for one of backends."""
    by_case: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        gpu = str((row.settings or {}).get(_GPU, ""))
        if gpu and gpu not in row.arm and not FileName.parse(PurePath(row.source or "")):
            by_case[case_key(row.case)][row.arm] = gpu
    unlike = {
        f"{arm} on {gpu}": None
        for gpus in by_case.values()
        if len(set(gpus.values())) > 1
        for arm, gpu in gpus.items()
    }
    text = f"Arms of one case name different GPUs: {'; '.join(unlike)}."
    return [Note(kind="devices", text=text)] if unlike else []


def _facts(row: Measurement, anonymous: Container[str | None]) -> Params:
    path = PurePath(row.source or "")
    facts = {**(row.settings or {}), "folder": path.parent.name or "."}
    return facts | {"file": path.name} if row.source in anonymous else facts


def _telling_keys(clashes: list[list[Params]]) -> list[str]:
    every_key = dict.fromkeys(key for clash in clashes for facts in clash for key in facts)
    tunings = [key for key in every_key if key not in _CIRCUMSTANCES]
    keys = [
        key
        for key in (_GPU, *tunings)
        if any(len({facts[key] for facts in clash if key in facts}) > 1 for clash in clashes)
    ]

    def kinds(chosen: list[str]) -> int:
        return sum(len({tuple(map(facts.get, chosen)) for facts in clash}) for clash in clashes)

    # A table leaves out the columns that are at their default, so absence can tell rows apart too.
    told = kinds(keys)
    for key in (*tunings, *(key for key in _CIRCUMSTANCES if key != _GPU)):
        if key in every_key and key not in keys and (more := kinds([*keys, key])) > told:
            keys, told = [*keys, key], more
    return keys
