"""The settings that are worth trying on one build. The first value of each is its default."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import psutil

from orchestrator.runners.llama.build import Flag
from orchestrator.runners.llama.models import Model
from orchestrator.runners.server.arguments import FLAGS
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.weights import Weights, weights_of
from orchestrator.spec.tuning import Goal
from orchestrator.system.resources import allowed_cpus

Axes = dict[str, list[Any]]
_UBATCH, _BATCH = 512, 2048
_BATCH_SIZES = tuple(2**power for power in range(5, 14))
_FRUGAL_SIZES = (32, 128)  # whatever the prompt, they need a smaller buffer
_CACHE_TYPES = ["f16", "q8_0", "q4_0"]
# Each pair of types costs a pass of llama-perplexity. These three are the ones in common use.
_CACHE_RULES = (
    "type_v == type_k or (type_k == 'q8_0' and type_v == 'f16')",
    "type_v == 'f16' or flash_attn == 'on'",
)
_MOST_SETTINGS = 4000
_FEWEST_PLACEMENTS = 9
# The token embeddings stay on the host, so a GPU holds less than its share of the file.
_LEAST_SHARE_MOVED = 0.7
_ROOM_TO_SPARE = 2


@dataclass(frozen=True)
class Tunable:
    binary: str
    flags: Mapping[str, Flag]
    free_bytes: int | None
    """On its GPUs together. None if it has none."""

    @property
    def fits_itself(self) -> bool:
        return self.free_bytes is not None and "--fit" in self.flags

    def limits_ram(self, goal: Goal) -> bool:
        return goal.max_memory_bytes is not None and self.free_bytes is None

    def defaults(self, goal: Goal) -> dict[str, Any]:
        # The runner would turn --fit off, which is on for whoever gives no flags.
        words = ["--fit", "on"] * self.fits_itself
        # In use, its cache of old prompts would grow to 8 GiB beyond what was measured.
        words += ["--cache-ram", "0"] * (self.limits_ram(goal) and "--cache-ram" in self.flags)
        return {"binary": self.binary, "extra_args": words}


def searched_backends(
    build: Tunable, goal: Goal, load: Load, model: Model, build_count: int
) -> dict[str, dict[str, Any]]:
    """By the ending of each one's name. On a GPU, the build or the search places the layers."""
    axes = _threads(load, build.free_bytes is not None) | _batches(load, goal)
    has_words = "--flash-attn" in build.flags and build.flags["--flash-attn"].values
    axes["flash_attn"] = ["on", "off"] if has_words else ["off", "on"]
    if goal.max_kld is not None:
        axes |= {"type_k": _CACHE_TYPES, "type_v": _CACHE_TYPES}
    axes = {key: values for key, values in axes.items() if FLAGS[key] in build.flags}
    axes = {key: values for key, values in axes.items() if len(values) > 1}
    if build.limits_ram(goal):  # weights that are repacked would count twice if they were mapped
        axes["mmap"] = ["on", "off"]
    rules = [*_CACHE_RULES] * (axes.keys() >= {"type_k", "type_v", "flash_attn"})
    rules += ["n_ubatch <= n_batch"] * (axes.keys() >= {"n_ubatch", "n_batch"})
    own = build.defaults(goal) | {"vary": axes, "constraints": rules}
    if build.free_bytes is None:
        return {"": own}
    room = min(build.free_bytes or math.inf, goal.max_memory_bytes or math.inf)
    weights = weights_of(model)
    others = math.prod(len(v) for key, v in axes.items() if key != "type_v") * build_count
    has_small_cache = goal.context is None and not load.n_depth and load.streams == 1
    fixed, key, values = _placements(weights, build, room, has_small_cache)
    stride = math.ceil(len(values) / max(_MOST_SETTINGS // others, _FEWEST_PLACEMENTS))
    placed = own | fixed | {"extra_args": [], "vary": {key: values[::stride]} | axes}
    if not build.fits_itself:
        return {"": placed}
    return {"": own} | ({"_placed": placed} if len(values) > 1 else {})


def without_the_defaults(backend: dict[str, Any]) -> dict[str, Any]:
    """Of the baseline's build. As the leader, they would spend the confirmation on a tie."""
    axes = backend["vary"]
    if not axes or axes.keys() & {"n_gpu_layers", "n_cpu_moe"}:  # it places the layers itself
        return backend
    return backend | {"exclude": [{key: values[0] for key, values in axes.items()}]}


def _placements(
    weights: Weights, build: Tunable, room: float, has_small_cache: bool
) -> tuple[dict[str, int], str, list[int]]:
    """What is fixed, the key that is varied, and its values, from most on the GPU to least."""
    every = weights.layers + 1  # with the output's
    if has_small_cache and weights.size and _ROOM_TO_SPARE * (weights.size + 2**30) < room:
        return {}, "n_gpu_layers", [every]
    share = min(room / (_LEAST_SHARE_MOVED * weights.size), 1) if weights.size else 1
    if weights.has_experts and FLAGS["n_cpu_moe"] in build.flags:
        fewest = math.floor((1 - share) * weights.layers)
        return {"n_gpu_layers": every}, "n_cpu_moe", [*range(fewest, weights.layers + 1)]
    return {}, "n_gpu_layers", [*range(max(math.ceil(share * every), 1), 0, -1)]


def _threads(load: Load, has_gpu: bool) -> Axes:
    """Generating is bound by memory and prompts by arithmetic, so each has a count of its own."""
    allowed = len(allowed_cpus())
    cores = min(psutil.cpu_count(logical=False) or allowed, allowed)
    some = [cores, allowed, cores // 2, cores // 4]
    if not has_gpu:
        some += [cores - 1, 3 * cores // 4, 3 * cores // 8, cores // 8, (cores + allowed) // 2]
    axes = {"threads": _distinct(cores, some)}
    if load.n_gen and (load.n_prompt or load.streams > 1):
        axes["threads_batch"] = _distinct(cores, [allowed, cores // 2])
    return axes


def _batches(load: Load, goal: Goal) -> Axes:
    """All sizes that hold a whole prompt do the same, so the smallest stands for them."""
    tokens = max(load.n_prompt, 1) * load.streams
    sizes = [size for size in _BATCH_SIZES if size < 2 * tokens and min(size, _UBATCH) < tokens]
    sizes += _FRUGAL_SIZES if goal.max_memory_bytes else ()
    return {
        "n_ubatch": _distinct(_UBATCH, sizes),
        "n_batch": _distinct(_BATCH, (size for size in sizes if size > _BATCH)),
    }


def _distinct(default: int, others: Iterable[int]) -> list[int]:
    return [default, *sorted(set(others) - {0, default})]
