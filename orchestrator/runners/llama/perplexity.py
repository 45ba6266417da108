"""The arguments of llama-perplexity, and what it prints and writes."""

import math
import re
import struct
from itertools import pairwise
from pathlib import Path

from orchestrator.runners.llama.settings import LlamaSettings

_CACHE_TYPES = {"-ctk": "--cache-type-k", "-ctv": "--cache-type-v"}
UNQUANTISED_BITS = 16
_LOSSY = (
    *("--lora", "--lora-scaled", "--override-kv", "--control-vector", "-ser"),
    *("--smart-expert-reduction", "--rope-scaling", "--rope-scale", "--rope-freq-base"),
    *("--rope-freq-scale", "--yarn-orig-ctx", "--yarn-ext-factor", "--yarn-attn-factor"),
    *("--yarn-beta-slow", "--yarn-beta-fast"),
)
# Without these the model may not fit. llama-bench has its own separators for their lists.
_PLACING = (
    *("-ngl", "--n-gpu-layers", "--gpu-layers", "-ncmoe", "--n-cpu-moe", "-sm", "--split-mode"),
    *("-mg", "--main-gpu", "-ts", "--tensor-split", "-dev", "--device", "-ot"),
    "--override-tensor",
)
_PLACING_SWITCHES = ("-cmoe", "--cpu-moe")
_MEAN = r" +(-?\d+\.\d+) ± +(\S+)(?: %)?"
_HEADER = struct.Struct("=8s3i")


def lossy_arguments(settings: LlamaSettings) -> tuple[str, ...]:
    """Those that change what a model predicts. The cache's types are always among them."""
    values = {
        "--cache-type-k": settings.type_k or "f16",
        "--cache-type-v": settings.type_v or "f16",
    }
    others: list[str] = []
    for flag, value in pairwise(settings.extra_args):
        if (long := _CACHE_TYPES.get(flag, flag)) in values:
            values[long] = value
        elif flag in _LOSSY:
            others += [flag, value]
    return (*(word for pair in values.items() for word in pair), *others)


def cache_bits(settings: LlamaSettings) -> list[int]:
    """Of a key and of a value, as the names of their types say."""
    numbers = (re.search(r"\d+", name) for name in lossy_arguments(settings)[1:4:2])
    return [int(number[0]) if number else UNQUANTISED_BITS for number in numbers]


def other_arguments(settings: LlamaSettings, help_text: str) -> list[str]:
    """Those that decide whether it can run, and where."""
    given = {"-t": settings.threads, "-ngl": settings.n_gpu_layers, "--rpc": settings.rpc}
    words = [word for flag, value in given.items() if value is not None for word in (flag, value)]
    if settings.n_gpu_layers == 0 and "--device " in help_text:
        words += ["--device", "none"]
    for flag, value in pairwise(settings.extra_args):
        if flag in _PLACING:
            words += [flag, re.sub("[/;]", ",", value)]
    words += [word for word in settings.extra_args if word in _PLACING_SWITCHES]
    needs_flash = cache_bits(settings)[1] < UNQUANTISED_BITS
    flash = "on" if needs_flash else settings.flash_attn
    if flash and re.search(r"--flash-attn\W+(on|auto)\b", help_text):
        words += ["--flash-attn", flash]
    elif flash == "on":  # a bare switch in older builds
        words += ["--flash-attn"]
    return list(map(str, words))


def figures_after(chunk: int, stdout: str) -> dict[str, float] | None:
    """From that chunk's row of running means, if it is whole and they are numbers."""
    if (row := re.search(rf"^ *{chunk}{5 * _MEAN}\r?\n", stdout, re.MULTILINE)) is None:
        return None
    _, _, log_ratio, _, divergence, error, _, _, same_top, _ = row.groups()
    return {
        "kl_divergence": max(0.0, float(divergence)),
        "kl_divergence_error": float(error) if error[0].isdigit() else 0.0,
        "perplexity_ratio": round(math.exp(float(log_ratio)), 5),
        "same_top_token_pct": float(same_top),
    }


def chunks_in(logits: Path) -> int:
    """Of a file of --kl-divergence-base: 0 unless it is whole."""
    try:
        with logits.open("rb") as file:
            _, context, vocabulary, chunks = _HEADER.unpack(file.read(_HEADER.size))
    except (OSError, struct.error):
        return 0
    each = 4 * context + 2 * scored_in_a_chunk(context) * (vocabulary + vocabulary % 2 + 4)
    return int(chunks) if logits.stat().st_size >= _HEADER.size + chunks * each else 0


def scored_in_a_chunk(context: int) -> int:
    return context // 2 - 1
