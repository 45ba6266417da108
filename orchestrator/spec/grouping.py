"""Cases that run together, and the share of them that one shard takes."""

from collections.abc import Sequence

from orchestrator.errors import UsageError
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.plan import Plan
from orchestrator.vocabulary import case_key


def group_key(case: Case, plan: Plan) -> str:
    if plan.tests_per_process == "one":
        return case.key
    return case_key({key: value for key, value in case.params.items() if key != "test"})


def groups_of(cases: Sequence[Case], plan: Plan) -> list[list[Case]]:
    """Each case alone, unless one process is to run all of a model's tests."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(group_key(case, plan), []).append(case)
    return list(groups.values())


def shard_of(cases: Sequence[Case], config: Config) -> list[Case]:
    """The sorted groups are dealt out in turn, so that every job agrees on who has which."""
    shard = config.shard
    keys = sorted({group_key(case, config.plan) for case in cases})
    if shard.count > len(keys):
        raise UsageError(f"shard.count: {shard.count} is more than the {len(keys)} to share out.")
    own = set(keys[shard.index :: shard.count])
    return [case for case in cases if group_key(case, config.plan) in own]
