"""What a history keeps of each run: values, and the ratios that can tie it to other runs."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.source import StoredRun
from orchestrator.analysis.stopping import comparison_rule
from orchestrator.analysis.tally import CaseTally
from orchestrator.history.result import Topic
from orchestrator.journal.records import ArmRecord, Manifest
from orchestrator.vocabulary import Params, Status, Verdict, case_key, describe

Machines = Literal["host", "hardware"]
_MOST_PARTNERS = 32


class Ratio(NamedTuple):
    """Of the blocks' log speedups."""

    mean: float
    variance: float
    blocks: int
    verdict: Verdict


class Reference(NamedTuple):
    """The baseline of a run, which is the same arm in another if its identity is."""

    identity: str
    key: str
    label: str
    log_speedup: float


@dataclass(frozen=True, eq=False)
class Reading:
    key: str
    """Equal for the readings of one series."""
    topic: Topic
    names: list[str]
    """What --only and --skip match its arm by."""
    hardware: str
    run: str
    time: datetime
    system: dict[str, Any]
    commit: str | None
    committed: datetime | None
    """Only of an arm that has a `rev`. The others' commit is that of the sweep's directory."""
    changes: str | None
    status: Status
    value: float | None
    reference: Reference | None
    over_revisions: list[tuple["Reading", Ratio]] = field(default_factory=list)
    """Its speedups over the same arm at the other revisions of its run."""

    @property
    def log_speed(self) -> float:
        assert self.value
        return math.log(self.value) * (1 if self.topic.better == "higher" else -1)


def readings_of(run: StoredRun, place: str, machines: Machines) -> Iterator[Reading]:
    """`place` is where the user finds the run."""
    reader = _Reader(run, place, machines)
    cases = {case_key(case.case.params | run.swept): case for case in run.tally.cases.values()}
    alike: dict[str, list[tuple[str, Reading]]] = {}
    for row in (row for row in run.result.measurements if row.status != "incomplete"):
        case = cases[case_key(row.case)]
        reading = reader.reading(row, case)
        others = alike.setdefault(reading.key, [])
        for arm, other in others[-_MOST_PARTNERS:]:
            if other.value and (ratio := reader.ratio(row, arm, case)):
                reading.over_revisions.append((other, ratio))
        others.append((row.arm, reading))
        yield reading


class _Reader:
    def __init__(self, run: StoredRun, place: str, machines: Machines) -> None:
        self._manifest = manifest = run.manifest
        self._place = place
        self._machines = machines
        self._arms = {arm.name: arm for arm in manifest.arms}
        self._names = {arm.name: _lasting_name(arm, manifest) for arm in manifest.arms}
        systems = [*(each.system for each in manifest.resumptions), manifest.system]
        self._systems = {system["host"]: system for system in systems}
        # The jobs of a multirun that differ in these are repeats, or revisions, of one case.
        self._not_of_the_case = {key for key in run.swept if key.split(".")[-1] in ("seed", "rev")}

    def reading(self, row: Measurement, case: CaseTally) -> Reading:
        arm, system = self._arms[row.arm], self._systems.get(row.host, self._manifest.system)
        key, topic = self._topic(row, arm, system)
        own, of_the_sweep = arm.identity, self._manifest.system.get("git", {})
        has_rev = "committed" in own
        items = [describe({name: value}) for name, value in arm.varied.items() if name != "rev"]
        reference, baseline = None, self._arms[case.baseline]
        theirs, their_topic = self._topic(row, baseline, system)
        if theirs != key and (ratio := self.ratio(row, baseline.name, case)):
            identity = json.dumps([theirs, baseline.identity, baseline.settings], sort_keys=True)
            reference = Reference(identity, theirs, their_topic.label, ratio.mean)
        return Reading(
            key=key,
            topic=topic,
            names=[topic.arm, topic.label, arm.backend, *items],
            hardware=_hardware(system),
            run=self._place,
            time=self._manifest.created,
            system=system,
            commit=row.commit if has_rev else of_the_sweep.get("commit"),
            committed=datetime.fromisoformat(str(own["committed"])) if has_rev else None,
            changes=row.changes if has_rev else "some" if of_the_sweep.get("dirty") else None,
            status=row.status,
            value=row.value,
            reference=reference,
        )

    def ratio(self, row: Measurement, other: str, case: CaseTally) -> Ratio | None:
        if self._manifest.plan.order == "sequential" or case.retired.keys() & {row.arm, other}:
            return None
        ratios = case.series(row.arm, other, Quantity(row.metric, row.stage))
        logs, rule = ratios.logs, comparison_rule(self._manifest)
        if logs.count < 2:
            return None
        verdict = rule.verdict(rule.interval(logs, ratios.variance_floor))
        return Ratio(logs.mean, max(logs.variance, ratios.variance_floor), logs.count, verdict)

    def _topic(self, row: Measurement, arm: ArmRecord, system: dict[str, Any]) -> tuple[str, Topic]:
        name, label, command = self._names[arm.name]
        hardware = _hardware(system)
        machine = str(system["host"]) if self._machines == "host" else hardware
        case: Params = {k: v for k, v in row.case.items() if k not in self._not_of_the_case}
        own = row.model_dump(include={"metric", "stage", "unit", "better"})
        sweep = self._manifest.name
        key = json.dumps([sweep, machine, hardware, case_key(case), name, command, own])
        return key, Topic(sweep=sweep, machine=machine, case=case, arm=name, label=label, **own)


def _lasting_name(arm: ArmRecord, manifest: Manifest) -> tuple[str, str, str | None]:
    """A name and a label without the revision; and the command, if only a letter names it."""
    backend, varied, label = arm.backend, arm.varied, arm.label
    entries = manifest.config["backends"]
    if "committed" in arm.identity:
        bare = {name: entry | {"rev": None, "label": None} for name, entry in entries.items()}
        backend = next(name for name, entry in bare.items() if entry == bare[arm.backend])
        varied = {key: value for key, value in varied.items() if key != "rev"}
    values = f":{describe(varied, ',')}" if varied else ""
    command = arm.settings.get("argv") if len(backend) == 1 and backend.isupper() else None
    if command and (manifest.name == "ab" or "committed" in arm.identity):
        return backend + values, f"{command}{values}", str(command)
    return backend + values, backend + values if "committed" in arm.identity else label, None


def _hardware(system: dict[str, Any]) -> str:
    cpu, gpus = system.get("cpu", {}), system.get("gpus", {})
    names = sorted({str(gpu["name"]) for gpu in gpus.values() if "name" in gpu})
    return ", ".join([f"{cpu.get('logical', '?')} × {cpu.get('model', 'CPU')}", *names])
