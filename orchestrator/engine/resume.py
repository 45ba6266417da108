"""Picking up a stored run, with proof that it still measures the same things."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.analysis.more_time import More, can_go_on, open_cases
from orchestrator.analysis.stopping import is_finished
from orchestrator.analysis.tally import Tally
from orchestrator.errors import UsageError
from orchestrator.journal.manifest import continued
from orchestrator.journal.records import Manifest
from orchestrator.redaction import restore
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep, build_sweep
from orchestrator.vocabulary import Params


def rebuild_sweep(config: Mapping[str, Any], origin: Origin) -> Sweep:
    return build_sweep(restore(dict(config)), origin, is_stored=True)


def refuse_changes(tally: Tally, now: Manifest) -> None:
    """Only what has been measured counts: an arm that never worked may well have been mended."""
    if changes := list(_changes(tally, now)):
        raise UsageError(
            "cannot resume, because old and new blocks would measure different things:\n"
            + "".join(f"  {change}\n" for change in changes)
            + "Put that back, or start a new sweep."
        )


def reopen(tally: Tally, now: Manifest, retry_failed: bool, more: More | None = None) -> None:
    """Cases that are not finished start again if this is another host."""
    before = tally.manifest
    for case in tally.cases.values():
        if retry_failed and case.retired:
            case.revive()
        if case.host not in (None, now.system["host"]) and not is_finished(case, before):
            case.restart()
    left_s = (before.budget_s or 0) - tally.spent_s
    renewed_s = max((before.plan.budget_s or 0) - left_s, 0) if retry_failed else 0
    grant: dict[str, Any] = {"extra_budget_s": renewed_s if before.budget_s else 0}
    if retry_failed and before.extension and more is None:
        more = More(before.plan.budget_s or tally.spent_s)
    if more is not None:
        narrows = more.focus is not None or not open_cases(tally)
        grant = {"budget_s": tally.spent_s + more.seconds, "narrows": narrows, "focus": more.focus}
    tally.manifest = continued(before, now, tally.worked, grant)


def refuse_more(tally: Tally, more: More, host: str) -> None:
    if not can_go_on(tally.manifest):
        raise UsageError(
            "--more: this run has a fixed number of blocks, and its intervals allow for one look "
            "only. Start a new sweep with more of them, or with plan.precision."
        )
    going_on = [tally.cases[key] for key in more.focus or ()] or open_cases(tally)
    going_on = going_on or list(tally.cases.values())
    if others := sorted({case.host or host for case in going_on} - {host}):
        raise UsageError(
            f"--more: this run was measured on {', '.join(others)}, and no comparison may span two "
            "machines. Give the command there."
        )


def _changes(tally: Tally, now: Manifest) -> Iterator[str]:
    before = tally.manifest
    if [case.key for case in before.cases] != [case.key for case in now.cases]:
        yield "the config now gives other cases"
    if [arm.name for arm in before.arms] != [arm.name for arm in now.arms]:
        yield "the config now gives other arms"
        return
    host = now.system["host"]
    for old, new in zip(before.arms, now.arms, strict=True):
        if old.name in tally.worked:
            yield from _differences(old.name, old.identity, new.identity)
            device = before.device_of(old, host)
            if host in before.hosts and device != new.identity.get("device"):
                yield f"{old.name}: its device was {device}, and is {new.identity.get('device')}"
    measured = {str(case.case.model) for case in tally.cases.values() if case.worked}
    measured |= {str(arm.settings.get("model")) for arm in before.arms if arm.name in tally.worked}
    if tally.worked and (reference := before.config.get("quality", {}).get("reference")):
        measured.add(reference)
    for name in measured & before.models.keys() & now.models.keys():
        yield from _differences(f"model {name}", before.models[name], now.models[name])


def _differences(subject: str, old: Params, new: Params) -> Iterator[str]:
    for key in (key for key in old if key.endswith("sha256") and old[key] != new.get(key)):
        what = key.removesuffix("_sha256").replace("_", " ").replace("ends", "file")
        now = f"is {str(new[key])[:12]}" if key in new else "cannot be read now"
        yield f"{subject}: the hash of its {what} was {str(old[key])[:12]}, and {now}"
