"""What differs between two sources besides their results."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from orchestrator.analysis.pairing import Pair
from orchestrator.analysis.result import OF_THE_MACHINE
from orchestrator.analysis.source import Source
from orchestrator.journal.records import Record

Area = Literal["machine", "config"]

# The seed is drawn anew for each run, and the others do not touch a measurement.
_WITHOUT_EFFECT = ("seed", "tracking", "sort", "dry_run", "gate", "pinned")


class Change(Record):
    area: Area
    key: str
    before: Any
    after: Any

    @property
    def is_stated_twice(self) -> bool:
        return self.before is not None and self.after is not None


def find_changes(before: Source, after: Source, pairs: Iterable[Pair]) -> list[Change]:
    """An area that only one side records has no changes, rather than nothing but changes."""
    changes: list[Change] = []
    if before.system and after.system:
        are_alike = bool(before.runs) == bool(after.runs)
        changes += (
            change
            for change in differences("machine", flatten(before.system), flatten(after.system))
            if change.is_stated_twice or (are_alike and change.key not in OF_THE_MACHINE)
        )
    if before.runs and after.runs:
        changes += differences("config", _config(before), _config(after))
        old, new = _identities(before), _identities(after)
        for arm in (arm for arm in old if arm in new):
            changes += differences("machine", old[arm], new[arm])
    changes += (change for pair in pairs for change in _of_rows(pair))
    return list({(c.key, str(c.before), str(c.after)): c for c in changes}.values())


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value not in (None, "", []):
            flat[f"{prefix}{key}"] = value
    return flat


def differences(area: Area, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield Change(area=area, key=key, before=old.get(key), after=new.get(key))


def _config(source: Source) -> dict[str, Any]:
    """A key on which its jobs differ has the list of their values."""
    of_runs = [] if source.result.bisection else [run.manifest.config for run in source.runs]
    jobs = [
        flatten({k: v for k, v in config.items() if k not in _WITHOUT_EFFECT})
        for config in source.job_configs or of_runs or [source.config]
    ]
    keys = dict.fromkeys(key for job in jobs for key in job)
    values = {key: _one_or_all(job.get(key) for job in jobs) for key in keys}
    if isinstance(values.get("shard.index"), list):  # which would only repeat shard.count
        values["shard.index"] = values["shard.index"][0]
    return values


def _one_or_all(values: Iterable[Any]) -> Any:
    """In an order of their own, since that of the jobs is no change."""
    distinct = {repr(value): value for value in values}
    ordered = [distinct[text] for text in sorted(distinct, key=lambda text: (len(text), text))]
    return ordered if len(ordered) > 1 else ordered[0]


def _identities(source: Source) -> dict[str, dict[str, Any]]:
    return {
        arm.name: flatten(arm.identity, f"{arm.name}: ")
        for run in source.runs
        for arm in run.manifest.arms
    }


def _of_rows(pair: Pair) -> Iterator[Change]:
    old, new = pair
    if old is None or new is None or old.value is None or new.value is None:
        return
    if (old.backend or old.arm) != (new.backend or new.arm):
        yield Change(area="config", key="arm", before=old.arm, after=new.arm)
    if old.source and old.device and new.device and old.device != new.device:
        yield Change(area="machine", key="device", before=old.device, after=new.device)
    if old.settings is None or new.settings is None:
        return
    # A table states fewer settings than JSON does, and that is no change of them.
    are_alike = ("model_size" in old.settings) == ("model_size" in new.settings)
    for change in differences("config", old.settings, new.settings):
        if are_alike or change.is_stated_twice:
            is_machine = change.key in OF_THE_MACHINE
            yield change.model_copy(update={"area": "machine"}) if is_machine else change
