"""Keeping a CPU arm off the GPU, and showing that a GPU arm used it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.llama_output.banner import is_software
from orchestrator.llama_output.failures import Failure, cpu_fallback
from orchestrator.runners.llama.build import Flag
from orchestrator.runners.llama.placement import Placement
from orchestrator.runners.llama.rows import Row, backends_of
from orchestrator.vocabulary import Status

CPU = "CPU"
_CPU_BACKENDS = {"cpu", "blas", "openblas", "blis", "accelerate", "amx", "zendnn", "zdnn"}
_SMALLEST_OFFLOADED_BATCH = 32
_NO_SERVER = re.compile(r"Failed to connect to \S+")
_NOT_SHOWN = (
    "llama-bench's verbose log did not arrive, so nothing shows which device it used. "
    "A wrapper must pass on stderr."
)


@dataclass(frozen=True)
class Wish:
    """What an arm's settings say about its device."""

    asked: Mapping[str, str]
    """Values, by each flag's long spelling."""
    backend: str | None

    @property
    def has_no_layers(self) -> bool:
        if (layers := self.asked.get("--n-gpu-layers")) is not None:
            return layers == "0"
        if self.backend:
            return self.backend.lower() in _CPU_BACKENDS
        return self.asked.get("--device") == "none"

    @property
    def is_cpu(self) -> bool:
        """With no layers on it, an arm can still give a GPU work on purpose."""
        overrides = [value for flag, value in self.asked.items() if "override-tensor" in flag]
        return (
            self.has_no_layers
            and self.asked.get("--device", "none") == "none"
            and self.asked.get("--no-op-offload") != "0"
            and not any(re.search("=(?!CPU)", value) for value in overrides)
        )

    def confining_arguments(self, flags: Mapping[str, Flag]) -> list[str]:
        if not self.is_cpu:
            return []
        wanted = {"--n-gpu-layers": "0"}
        # Some split modes refuse an empty list of devices.
        if "--device" in flags and "--split-mode" not in self.asked:
            wanted["--device"] = "none"
        else:
            wanted["--no-op-offload"] = "1"
        missing = (flag for flag in wanted if flag in flags and flag not in self.asked)
        return [word for flag in missing for word in (flag, wanted[flag])]


def wrong_device(row: Row, wish: Wish, placement: Placement | None, log: str) -> Failure | None:
    if wish.has_no_layers:
        if wish.is_cpu and placement and _uses_gpu(row, placement):
            return Failure(
                "unsupported",
                f"this build uses {', '.join(placement.gpus)} even with no layers on it. Hide the "
                "GPU in the backend's `env`, as llama_cpu does, or take a newer build",
            )
        is_library = (wish.backend or "").lower() in _CPU_BACKENDS - {"cpu"}
        return _wrong_backend(row, wish, log) if is_library else None
    return _wrong_backend(row, wish, log) or _no_gpu(row, wish, placement, log)


def device_of(row: Row, wish: Wish, placement: Placement | None) -> str | None:
    if placement is None:
        return CPU if wish.is_cpu or _has_only_cpu(row) else row.get("gpu_info") or None
    if not _uses_gpu(row, placement):
        return CPU
    described = ", ".join(filter(None, placement.gpus.values()))
    return described or row.get("gpu_info") or ", ".join(placement.gpus)


def doubts(row: Row, wish: Wish, placement: Placement | None) -> dict[str, str]:
    """Caveats."""
    is_confined = row.get("devices") == "none" or (wish.is_cpu and row.get("no_op_offload"))
    is_known = placement or is_confined or _has_only_cpu(row)
    return {} if is_known else {"device_not_shown": _NOT_SHOWN}


def _wrong_backend(row: Row, wish: Wish, log: str) -> Failure | None:
    names = backends_of(row)
    if wish.backend and _same_name(wish.backend) not in map(_same_name, names):
        status: Status = "cpu_fallback" if _has_only_cpu(row) else "unsupported"
        return Failure(status, f"it ran on {','.join(names)}, not on {wish.backend}")
    if "--rpc" in wish.asked and ((line := _NO_SERVER.search(log)) or "RPC" not in names):
        reason = line[0] if line else f"it lists only {','.join(names)}"
        return Failure("runtime_error", f"it ran without its rpc server: {reason}")
    return None


def _no_gpu(row: Row, wish: Wish, placement: Placement | None, log: str) -> Failure | None:
    names, gpus = ",".join(backends_of(row)), row.get("gpu_info", "")
    is_remote = "--rpc" in wish.asked
    if not is_remote and (failure := cpu_fallback(log)):
        return failure
    if not is_remote and _has_only_cpu(row):
        if "--n-gpu-layers" in wish.asked:
            return Failure("unsupported", f"this build has only {names}, and ignores n_gpu_layers")
        return None
    if wish.asked.get("--device") == "none":
        return Failure("cpu_fallback", "it ran on the CPU: it was given --device none")
    if placement is None:
        if is_remote or (gpus and not is_software(gpus.split(", ")[0])):
            return None
        return Failure("cpu_fallback", f"it ran on the CPU: {names} found {gpus or 'no GPU'}")
    if not placement.has_weights_there:
        reason = f"it put no layer on {gpus}" if gpus else f"{names} found no GPU"
        return Failure("cpu_fallback", f"it ran on the CPU: {reason}")
    return _wrong_gpu(wish, placement)


def _wrong_gpu(wish: Wish, placement: Placement) -> Failure | None:
    if all(map(is_software, placement.gpus.values())):
        described = ", ".join(placement.gpus.values())
        return Failure("cpu_fallback", f"it ran on the CPU: its only device is {described}")
    # `Meta` stands for all the devices that share a tensor.
    used = {_same_name(re.sub(r"[\d_\[(].*", "", name)) for name in placement.gpus}
    for wanted in filter(None, [wish.backend, "RPC" * ("--rpc" in wish.asked)]):
        may_be_remote = wanted == wish.backend and used == {"rpc"}
        if not (may_be_remote or used & {_same_name(wanted), "meta"}):
            return Failure("unsupported", f"it ran on {', '.join(placement.gpus)}, not on {wanted}")
    return None


def _uses_gpu(row: Row, placement: Placement) -> bool:
    has_large_batch = row["n_prompt"] >= _SMALLEST_OFFLOADED_BATCH
    return placement.has_weights_there or (placement.computes_there and has_large_batch)


def _has_only_cpu(row: Row) -> bool:
    """Some builds list RPC whether or not it has a server."""
    return {name.lower() for name in backends_of(row)} <= _CPU_BACKENDS | {"rpc"}


def _same_name(backend: str) -> str:
    synonyms = {"mtl": "metal", "hip": "rocm", "gpuopencl": "opencl", "htp": "hexagon"}
    return synonyms.get(backend.lower(), backend.lower())
