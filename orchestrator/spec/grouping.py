"""Cases that run together, and the share of them that one shard takes."""

from collections.abc import Callable, Sequence

from orchestrator.errors import UsageError
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Shard


def groups_of(cases: Sequence[Case], group_key: Callable[[Case], str]) -> list[list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(group_key(case), []).append(case)
    return list(groups.values())


def shard_of(cases: Sequence[Case], shard: Shard, group_key: Callable[[Case], str]) -> list[Case]:
    """The sorted groups are dealt out in turn, so that every job agrees on who has which."""
    keys = sorted(set(map(group_key, cases)))
    if shard.count > len(keys):
        raise UsageError(f"shard.count: {shard.count} is more than the {len(keys)} to share out.")
    own = set(keys[shard.index :: shard.count])
    return [case for case in cases if group_key(case) in own]
