"""The sweep behind `orchestrator tune`: the defaults of a build, and the settings to search."""

import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import parse_test
from orchestrator.runners.llama.build import HOW_TO_GET_IT, LONGEST_HELP_S
from orchestrator.runners.llama.models import Model
from orchestrator.runners.llama.placement import ON_THE_HOST
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.llama_host import inspect_server
from orchestrator.runners.server.llama_settings import GPU_BUFFERS, LlamaServerBackend
from orchestrator.runners.server.tuning_space import (
    Tunable,
    searched_backends,
    without_the_defaults,
)
from orchestrator.runners.server.weights import check_gguf
from orchestrator.spec.metrics import BUFFER_BYTES, KL_DIVERGENCE, PEAK_MEMORY
from orchestrator.spec.origin import Origin
from orchestrator.spec.tuning import Goal
from orchestrator.spec.validation import validate

_PROGRAM = "llama-server"
_DEVICE = re.compile(r"^\s*(\S+): .*\((\d+) MiB, (\d+) MiB free\)", re.MULTILINE)
_USUAL_CONTEXT = 4096
_SPARE_TOKENS = 256
_QUALITY_CHUNKS = 4


def config_to_tune(goal: Goal, origin: Origin) -> dict[str, Any]:
    load = _load(goal)
    [(name, entry)] = goal.model.items()
    model = validate(Model, entry, f"models.{name}")
    if model.path:
        check_gguf(Path(model.path))
    context = _context(goal, load)
    builds = [_inspect(path, origin) for path in dict.fromkeys(map(_server, goal.binaries or [""]))]
    has_gpu = any(build.free_bytes is not None for build in builds)
    # A server that finds less free memory places its layers differently, or fails.
    shared = {"runner": "llama_server", "n_ctx": context, "one_at_a_time": has_gpu}
    backends = {"defaults": shared | builds[0].defaults(goal) | {"label": "the defaults"}}
    for build, stem in zip(builds, _names([build.binary for build in builds]), strict=True):
        found = searched_backends(build, goal, load, model, len(builds))
        if build is builds[0]:
            found[""] = without_the_defaults(found[""])
        backends |= {stem + ending: shared | backend for ending, backend in found.items()}
    # A test that is shorter than the context leaves part of the buffers out of the peak.
    memories = [GPU_BUFFERS] if has_gpu else [PEAK_MEMORY.name, BUFFER_BYTES.name]
    limits = dict.fromkeys(memories, goal.max_memory_bytes) | {KL_DIVERGENCE.name: goal.max_kld}
    return {
        "models": goal.model,
        "shapes": {"test": load.model_dump(exclude_defaults=True)},
        "backends": backends,
        "quality": {"text": goal.text, "chunks": _QUALITY_CHUNKS},
        "plan": {
            "limits": {name: limit for name, limit in limits.items() if limit},
            "rounds": 1 if has_gpu else None,
        },
    }


def _load(goal: Goal) -> Load:
    if (lengths := parse_test(goal.test)) is None:
        raise UsageError(
            f"--for: '{goal.test}' is no test. Write pp512 for a prompt, tg128 for a reply, "
            "pp512+tg128 for both, or tg128@d8192 for a reply after 8,192 tokens."
        )
    keys = dict(zip(("n_prompt", "n_gen", "n_depth"), lengths, strict=True))
    return validate(Load, keys | {"concurrency": goal.concurrency}, "the test")


def _context(goal: Goal, load: Load) -> int:
    tokens = load.n_depth + load.n_prompt + load.n_gen
    if goal.context is None:
        return load.streams * max(_USUAL_CONTEXT, (tokens // _SPARE_TOKENS + 2) * _SPARE_TOKENS)
    if goal.context <= load.streams * tokens:
        raise UsageError(f"--context: the test needs more than {load.streams * tokens:,} tokens.")
    return goal.context


def _server(given: str) -> str:
    """Of the build that a folder or a llama-bench belongs to."""
    if not given:
        return _PROGRAM
    path = Path(given).expanduser()
    if path.is_dir():
        folder = path / "bin" if (path / "bin" / _PROGRAM).exists() else path
        return str(folder.absolute() / _PROGRAM)
    if "/" in given or not shutil.which(given):
        path = path.absolute()
    return str(path.with_name(_PROGRAM) if path.name == "llama-bench" else path)


def _inspect(binary: str, origin: Origin) -> Tunable:
    if not shutil.which(binary):
        advice = HOW_TO_GET_IT.replace("set the backend's `binary`", "give --binary")
        raise UsageError(f"--binary: there is no executable {binary}. {advice}.")
    backend = LlamaServerBackend(runner="llama_server", binary=binary)
    with closing(Spawner()) as spawner:
        place = Wrapped(spawner, backend, origin.launch_dir)
        build = inspect_server(place, backend, LONGEST_HELP_S)
        if build.failure:
            raise UsageError(f"--binary: {build.failure.cause}.")
        listing = place.run([binary, "--list-devices"], LONGEST_HELP_S)
    devices = _DEVICE.findall(listing.stdout + listing.stderr)
    free = [int(mib) * 2**20 for name, _, mib in devices if not ON_THE_HOST.search(name)]
    return Tunable(binary, build.flags, sum(free) if free else None)


def _names(binaries: Sequence[str]) -> list[str]:
    """The part of each path that tells the builds apart."""
    if len(binaries) == 1:
        return ["tuned"]
    for parts in zip(*(reversed(Path(binary).parts) for binary in binaries), strict=False):
        names = [re.sub(r"[^\w-]", "_", part) for part in parts]
        if len({"defaults", *names}) > len(names):
            return names
    return [f"build{number + 1}" for number in range(len(binaries))]
