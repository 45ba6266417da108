"""Which row of one source stands for the same thing as which row of another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from orchestrator.analysis.result import CIRCUMSTANCES, Measurement
from orchestrator.llama_output.names import name_of_backend
from orchestrator.vocabulary import Params, case_key

_Rows = dict[int, Measurement]
# What a case means by leaving out one of these keys, which change the work that is done.
_IMPLIED = {"concurrency": 1, "shared_prompt": False, "args": None, "prompt": None}


class Pair(NamedTuple):
    before: Measurement | None
    after: Measurement | None

    @property
    def row(self) -> Measurement:
        """The side that names the pair."""
        row = self.after or self.before
        assert row is not None
        return row


def pair_rows(
    before: Sequence[Measurement], after: Sequence[Measurement], *, across_arms: bool = False
) -> list[Pair]:
    """Every row is in a pair, with None for a side that lacks it."""
    old, new = dict(enumerate(before)), dict(enumerate(after))

    def same(row: Measurement) -> Hashable:
        return case_key(row.case), across_arms or row.arm, row.metric, row.stage

    def respelt(row: Measurement) -> Hashable:
        return case_key(row.case), name_of_backend(row.arm), row.metric, row.stage

    def on_one_gpu(row: Measurement) -> Hashable:
        return similar(row), (row.settings or {}).get("gpu_info")

    def of_any_model(row: Measurement) -> Hashable:
        return row.case.get("test"), across_arms or _backend(row), row.metric, row.stage

    def similar(row: Measurement) -> Hashable:
        model = (row.settings or {}).get("model_type", row.case.get("model"))
        subject = model, row.case.get("op"), row.case.get("test")
        return subject, across_arms or _backend(row), row.metric, row.stage

    partners = _match(old, new, same, lambda *_: True)
    partners |= _match(old, new, respelt, lambda *_: True)
    partners |= _match(old, new, on_one_gpu, _are_compatible)
    partners |= _match(old, new, similar, _are_compatible)
    partners |= _match(old, new, of_any_model, _differ_in_naming_a_model)
    old_failures, new_failures = (_run_failures(rows, across_arms) for rows in (before, after))
    pairs = [
        Pair(row, after[partners[index]] if index in partners else new_failures(row))
        for index, row in enumerate(before)
    ]
    pairs += [Pair(old_failures(row), row) for row in new.values()]
    return _without_explained_failures(pairs, across_arms)


def _backend(row: Measurement) -> str:
    return name_of_backend(row.backend or row.arm)


def _match(
    old: _Rows,
    new: _Rows,
    key: Callable[[Measurement], Hashable],
    fit: Callable[[Measurement, Measurement], bool],
) -> dict[int, int]:
    """Takes out the rows that fit each other and nothing else."""
    buckets: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((old, new)):
        for index, row in rows.items():
            buckets[key(row)][side].append(index)
    partners = {}
    for olds, news in buckets.values():
        for i in olds:
            j = _only(j for j in news if fit(old[i], new[j]))
            if j is not None and _only(i for i in olds if fit(old[i], new[j])) is not None:
                partners[i] = j
    for i, j in partners.items():
        del old[i], new[j]
    return partners


def _only(indices: Iterator[int]) -> int | None:
    """It stops at a second, since thousands of rows can all fit each other."""
    first = next(indices, None)
    return first if next(indices, None) is None else None


def _are_compatible(one: Measurement, other: Measurement) -> bool:
    """Builds add parameters, tables name a model by its type, and arms gain settings in names."""
    cases = [_IMPLIED | one.case, _IMPLIED | other.case]
    if any(
        row.case.get("model", "") == (row.settings or {}).get("model_type") for row in (one, other)
    ):
        for case in cases:
            case.pop("model", None)
    shorter, longer = sorted(cases, key=len)
    if not shorter.items() <= longer.items():
        return False
    return one.arm == other.arm or _agree(one.settings or {}, other.settings or {})


def _differ_in_naming_a_model(one: Measurement, other: Measurement) -> bool:
    """Whether llama-batched-bench logs its model depends on the build, and on what was pasted."""
    is_one_sided = ("model" in one.case) != ("model" in other.case)
    return is_one_sided and "test" in one.case and _are_compatible(one, other)


def _agree(one: Params, other: Params) -> bool:
    return all(one[key] == other[key] for key in one.keys() & other.keys() - set(CIRCUMSTANCES))


def _run_of(row: Measurement, across_arms: bool) -> Hashable:
    return row.case.get("model"), across_arms or _backend(row), row.metric


def _ends_a_run(row: Measurement) -> bool:
    """A log tells that a run died, not in which test."""
    return row.status != "ok" and row.source is not None and set(row.case) <= {"model"}


def _run_failures(
    rows: Sequence[Measurement], across_arms: bool
) -> Callable[[Measurement], Measurement | None]:
    """Finds the failure that explains why these rows lack a partner for a given row."""
    failures = {_run_of(row, across_arms): row for row in rows if _ends_a_run(row)}

    def explain(row: Measurement) -> Measurement | None:
        failure = failures.get(_run_of(row, across_arms))
        if failure is None or _ends_a_run(row):
            return None
        return failure.model_copy(update={"case": row.case, "arm": row.arm})

    return explain


def _without_explained_failures(pairs: list[Pair], across_arms: bool) -> list[Pair]:
    used = {
        (side, _run_of(row, across_arms))
        for pair in pairs
        if all(pair)
        for side, row in enumerate(pair)
        if row and row.status != "ok" and row.value is None
    }
    return [
        pair
        for pair in pairs
        if all(pair)
        or not _ends_a_run(pair.row)
        or (int(pair.before is None), _run_of(pair.row, across_arms)) not in used
    ]
