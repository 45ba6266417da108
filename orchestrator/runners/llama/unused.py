"""Settings that llama-bench echoes, and that make no difference to a test's speed."""

import re
from collections.abc import Iterator, Mapping

from orchestrator.runners.llama.cases import gridded_settings
from orchestrator.runners.llama.placement import Placement
from orchestrator.runners.llama.rows import Row
from orchestrator.runners.no_effect import kernel_settings
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.plan import Plan
from orchestrator.spec.sweep import Sweep

_OVERRULED = re.compile(r"^llama_\w+: (.*(?:forcing off|increasing to \d+))", re.MULTILINE)
_DENSE = re.compile(r": n_expert += 0$", re.MULTILINE)
_FOR_A_GPU = ("--split-mode", "--main-gpu", "--tensor-split", "--no-kv-offload", "--n-cpu-moe")


def unused_settings(asked: Mapping[str, str], on_cpu: bool, log: str) -> Iterator[str]:
    """Sentences."""
    if on_cpu and (flags := [flag for flag in (*_FOR_A_GPU, "--rpc") if flag in asked]):
        yield f"on the CPU, {' or '.join(flags)} makes no difference."
    elif asked.get("--n-cpu-moe", "0") != "0" and _DENSE.search(log):
        yield "the model has no experts, so --n-cpu-moe makes no difference."
    for line in dict.fromkeys(_OVERRULED.findall(log)):
        yield f"llama.cpp overruled a setting: {line}."


def unused_in_config(
    sweep: Sweep, case: Case, arm: Arm, placement: Placement | None
) -> Iterator[str]:
    for key, value in gridded_settings(case).model_dump(exclude_unset=True).items():
        if getattr(arm.settings, key) not in (None, (), value):
            yield f"grid.{key} replaces its own {key}."
    if "n_gpu_layers" in arm.varied and placement and placement.layers:
        siblings = (other for other in sweep.arms if other.backend == arm.backend)
        if any(placement.layers <= _layers(other) < _layers(arm) for other in siblings):
            yield f"n_gpu_layers above {placement.layers} makes no difference."
    yield from kernel_settings(sweep, arm.settings.runner, takes_threads=True, takes_text=True)


def _layers(arm: Arm) -> int:
    return int(arm.varied["n_gpu_layers"] or 0)


def unused_batches(row: Row, asked: Mapping[str, str], plan: Plan) -> Iterator[str]:
    if plan.search:  # it is meant to try such sizes, which may save memory
        return
    limit, limited_by = row["n_prompt"], "the prompt"
    for name, flag in {"n_batch": "--batch-size", "n_ubatch": "--ubatch-size"}.items():
        size = row.get(name, limit)
        if flag in asked and not row["n_prompt"]:
            yield f"{name} makes no difference to the speed of generating."
        elif flag in asked and size > limit:
            yield f"{name} is larger than {limited_by}, so it acts as {limit}."
        if size < limit:
            limit, limited_by = size, name
