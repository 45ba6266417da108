"""Two arms of a run as the four files of an A B B A bracket."""

from collections.abc import Iterable, Sequence
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.journal.records import ArmRecord, Job, Manifest
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import Params, describe
from orchestrator.workloads import WORKLOADS
from orchestrator.workloads.functions import Function, parameters

NAMES = ("a1", "b1", "b2", "a2")
_FEWEST_REPETITIONS = 3


def arm_files(
    manifest: Manifest, jobs: Iterable[Job], case: Case, a: ArmRecord, b: ArmRecord
) -> dict[str, dict[str, Any]]:
    """Each file pools one position of the rounds that ran as A B B A, and not as B A A B.

    `jobs` are those of the case that count.
    """
    order = [a.name, b.name, b.name, a.name]
    own = [job for job in jobs if job.arm in order]
    spoilt = {job.block for job in own if job.status != "ok"}
    rounds: dict[tuple[int, int], list[Job]] = {}
    for job in (job for job in own if job.block not in spoilt):
        rounds.setdefault((job.block, job.round or 0), []).append(job)
    brackets = [four for four in rounds.values() if [job.arm for job in four] == order]
    where = describe(case.params) or "the run"
    if not brackets:
        raise UsageError(f"{where} has no block in which {a.name} and {b.name} ran as A B B A.")
    stages = [s for s in brackets[0][0].stages if all(s in j.stages for f in brackets for j in f)]
    # A job samples for a time, so the faster arm has more; the files must all have as many.
    counts = [min(len(v) for j in four for v in _series(j, stages)) for four in brackets]
    if sum(counts) < _FEWEST_REPETITIONS:
        raise UsageError(
            f"{where} has {sum(counts)} samples in each position, and an arm file needs "
            f"{_FEWEST_REPETITIONS}. Run it with plan.samples={_FEWEST_REPETITIONS} or more."
        )

    def file(position: int, arm: ArmRecord) -> dict[str, Any]:
        whole, *parts = (
            [
                sample
                for four, count in zip(brackets, counts, strict=True)
                for sample in _series(four[position], stages)[index][:count]
            ]
            for index in range(1 + len(stages))
        )
        return {
            **_controls(manifest, case, arm),
            "blocks": list(dict.fromkeys(four[position].block for four in brackets)),
            "repetitions": len(whole),
            "gpu_seconds_samples": whole,
            "stages": {s: {"samples_seconds": p} for s, p in zip(stages, parts, strict=True)},
        }

    return {name: file(*slot) for name, slot in zip(NAMES, enumerate((a, b, b, a)), strict=True)}


def _series(job: Job, stages: Sequence[str]) -> list[list[float]]:
    return [job.samples, *(job.stages[stage] for stage in stages)]


def _controls(manifest: Manifest, case: Case, arm: ArmRecord) -> Params:
    workload = arm.settings.get("workload", manifest.name)
    controls: Params = {"schema_version": 1, "engine": arm.settings["runner"], "arm": arm.name}
    controls |= {key: arm.identity[key] for key in ("device",) if key in arm.identity}
    controls |= {"workload": workload, **case.params}
    if workload == "decode_attention":
        controls |= _attention_controls(case.params)
    tuning = _default_tuning(arm) | arm.settings.get("defines", {}) | arm.varied
    # A sample is the time of one iteration, however many were launched to take it.
    return {key.lower(): value for key, value in tuning.items()} | controls | {"iterations": 1}


def _attention_controls(params: dict[str, Any]) -> Params:
    from orchestrator.workloads.decode_attention.reference import AttentionCase

    case = AttentionCase(**{k: v for k, v in params.items() if k not in ("model", "workload")})
    return {
        "shape": "sliding" if case.window else "global",
        "live_tokens": case.live_tokens,
        "cache_capacity": case.slots,
        "kv_cache_bytes": 2 * 2 * case.kv_heads * case.slots * case.head_dimension,
    }


def _default_tuning(arm: ArmRecord) -> Params:
    """Of the shipped layouts alone: reading a run must not run its author's code."""
    variant = arm.settings.get("gpu", {}) if arm.identity.get("variant") == "gpu" else {}
    module, _, name = variant.get("layout", arm.settings.get("layout", "")).rpartition(":")
    if module not in WORKLOADS.values():
        return {}
    taken = parameters(Function(module, name).load())
    return {key: taken[key].default for key in taken if key.isupper()}
