"""`global_size` and `local_size`: arithmetic on a case's keys, its inputs and the defines."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from orchestrator.errors import suggest
from orchestrator.workloads.expressions import names_in, value_of
from orchestrator.workloads.functions import WorkloadError


def evaluate(
    expressions: Sequence[str], values: Mapping[str, Any], key: str, least: int = 1
) -> tuple[int, ...]:
    scalars = {name: value for name, value in values.items() if isinstance(value, Real | str)}
    sizes = []
    for expression in expressions:
        for name in names_in(expression) - scalars.keys():
            raise WorkloadError(f"{key}: '{name}' is not a known number. {suggest(name, scalars)}")
        try:
            size = value_of(expression, scalars)
        except ValueError as error:
            raise WorkloadError(f"{key}: {error}") from None
        is_number = isinstance(size, Real)
        if not is_number or size < least or size % 1:
            shown = f"{size:g}" if isinstance(size, float) else size
            raise WorkloadError(
                f"{key}: '{expression}' is {shown}, and must be a whole number from {least}. "
                "ceil() rounds up"
            )
        sizes.append(int(size))
    return tuple(sizes)


def refuse_ragged_groups(items: Sequence[int], group: Sequence[int]) -> None:
    if len(items) != len(group):
        raise WorkloadError(
            f"global_size {list(items)} and local_size {list(group)} need the same number of "
            "dimensions. Add a 1 to the shorter"
        )
    if any(a % b for a, b in zip(items, group, strict=True)):
        raise WorkloadError(
            f"global_size {list(items)} must be a multiple of local_size {list(group)} in each "
            f"dimension. Round it up, as in ceil(SIZE / {group[0]}) * {group[0]}, and make the "
            "kernel return in the work-items beyond SIZE"
        )
