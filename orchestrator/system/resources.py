"""The devices that a sweep can use, under the names by which it locks them."""

import os
from collections.abc import Mapping

CPU = "cpu"
ALL_GPUS = "gpus"
_VISIBILITY_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GGML_VK_VISIBLE_DEVICES",
)


def allowed_cpus() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def of_a_program(own_variables: Mapping[str, str]) -> frozenset[str]:
    """The GPUs that it is shown, else the CPU; if nothing says, for all we know anything."""
    visible = visible_gpus({**os.environ, **own_variables})
    return frozenset([CPU, ALL_GPUS] if visible is None else visible or [CPU])


def visible_gpus(environment: Mapping[str, str]) -> list[str] | None:
    listed = next(
        (environment[name] for name in _VISIBILITY_VARIABLES if name in environment), None
    )
    if listed is None:
        return None
    names = [name.strip() for name in listed.split(",") if name.strip() not in ("", "-1")]
    # Slurm numbers each job's GPUs from 0; this variable has the node's own numbers.
    on_node = environment.get("SLURM_JOB_GPUS", "").split(",")
    if len(on_node) == len(names) and on_node != [""]:
        names = on_node
    return [f"gpu-{name.replace('/', '-')}" for name in names]
