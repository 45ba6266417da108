"""Offering slices, where `ab` ended undecided on commands that only compute."""

import math
import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.tally import CaseTally
from orchestrator.reports.sheet import Remark, Verbatim
from orchestrator.spec.metrics import CPU_SECONDS, PEAK_MEMORY
from orchestrator.spec.plan import SHORTEST_SLICED_S

# Of its time, at its best: on a busy machine it is often kept from a core.
_LEAST_CPU_SHARE = 0.97
_ORDER = re.compile(r"\+*plan(?:\.order)?=\w+")


def slicing_advice(source: Source) -> Iterator[Remark | Verbatim]:
    if len(source.runs) != 1 or not source.is_finished:
        return
    [run] = source.runs
    command = run.manifest.command
    is_open = any(row.verdict == "undecided" for row in source.result.comparisons)
    if command[1:2] == ["ab"] and is_open and not run.tally.view and _qualifies(run):
        words = [word for word in command[2:] if not _ORDER.fullmatch(word)]
        yield Remark("These commands only compute, so slices should decide it sooner:", "fact")
        yield Verbatim(shlex.join([*command[:2], "--sliced", *words]))


def _qualifies(run: StoredRun) -> bool:
    """As far as the journal tells. The sliced run makes sure."""
    manifest = run.manifest
    is_possible = sys.platform == "linux" and PEAK_MEMORY.name not in manifest.judged
    return (
        is_possible
        and manifest.plan.order != "sliced"
        and _can_share_the_machine([arm.settings for arm in manifest.arms])
        and all(_only_computes(case, arm) for case in run.tally.cases.values() for arm in case.arms)
    )


def _can_share_the_machine(arms: list[dict[str, Any]]) -> bool:
    if any(own.keys() & {"prepare", "cleanup"} or own.get("timing") != "wall" for own in arms):
        return False
    stages = {repr([own.get(key) for key in ("setup", "teardown", "cwd", "env")]) for own in arms}
    has_stage = any(own.keys() & {"setup", "teardown"} for own in arms)
    return not has_stage or (len(stages) == 1 and "{" not in repr(arms[0].get("setup")))


def _only_computes(case: CaseTally, arm: str) -> bool:
    times = [(math.exp(v.cost), v.readings.get(CPU_SECONDS.name, 0)) for v in case.visits(arm)]
    if not times or arm in case.retired or ("background", arm) in case.caveats:
        return False
    is_long = min(wall for wall, _ in times) >= SHORTEST_SLICED_S
    return is_long and max(cpu / wall for wall, cpu in times) >= _LEAST_CPU_SHARE
