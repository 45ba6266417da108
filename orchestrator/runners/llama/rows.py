"""The rows that llama-bench prints, and whether they are what was asked for."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from orchestrator.llama_output.failures import Failure, cpu_fallback
from orchestrator.runners.llama.arguments import Test
from orchestrator.vocabulary import Status

Row = dict[str, Any]

# Other flags are echoed under their own names.
_FIELD_OF_FLAG = {
    "--threads": "n_threads",
    "--mmap": "use_mmap",
    "--direct-io": "use_direct_io",
    "--batch-size": "n_batch",
    "--ubatch-size": "n_ubatch",
    "--cache-type-k": "type_k",
    "--cache-type-v": "type_v",
    "--device": "devices",
}
_ECHOED_IN_ANOTHER_FORM = ("--tensor-split", "--device", "--fit-target", "--defrag-thold")
_SYNONYMS = {"true": "1", "on": "1", "false": "0", "off": "0", "auto": "-1"}
_CPU_BACKENDS = {"cpu", "blas", "openblas", "blis", "accelerate", "amx", "zendnn"}
_SOFTWARE_GPU = re.compile(r"llvmpipe|lavapipe|swiftshader", re.IGNORECASE)


def rows_by_test(stdout: str) -> dict[Test, list[Row]]:
    """A wrapper's banner and a line that a crash cut off are passed over."""
    rows: dict[Test, list[Row]] = {}
    for line in stdout.splitlines():
        with suppress(ValueError, KeyError, TypeError):
            row = json.loads(line[line.index("{") :])
            if min(row["samples_ns"]) > 0:
                test = (row["n_prompt"], row["n_gen"], row.get("n_depth", 0))
                rows.setdefault(test, []).append(row)
    return rows


def tokens_per_sec(row: Row) -> list[float]:
    """From the nanoseconds, since `samples_ts` is rounded to six digits."""
    return [1e9 * (row["n_prompt"] + row["n_gen"]) / ns for ns in row["samples_ns"]]


def ignored_setting(rows: list[Row], asked: Mapping[str, str]) -> Failure | None:
    if len(rows) > 1:
        return Failure(
            "unsupported",
            f"it ran the test {len(rows)} times: a flag is repeated or has a list. Use `vary`",
        )
    [row] = rows
    for flag, value in asked.items():
        field = _FIELD_OF_FLAG.get(flag, flag.removeprefix("--").replace("-", "_"))
        if flag not in _ECHOED_IN_ANOTHER_FORM and _plain(row.get(field, value)) != _plain(value):
            cause = f"this build ignores {flag} {value}: it reports {field} = {row[field]}"
            return Failure("unsupported", cause)
    return None


def wrong_device(
    row: Row, asked: Mapping[str, str], expected: str | None, log: str
) -> Failure | None:
    layers = asked.get("--n-gpu-layers")
    if layers == "0":
        return None
    named = str(row.get("backends", "CPU"))
    backends = {name.strip().lower() for name in named.split(",")}
    gpu = row.get("gpu_info", "")
    wants_gpu = layers is not None or (expected or "cpu").lower() not in _CPU_BACKENDS
    if expected and _same_name(expected) not in map(_same_name, backends):
        status: Status = "cpu_fallback" if backends <= _CPU_BACKENDS else "unsupported"
        return Failure(status, f"it ran on {named}, not on {expected}")
    if "rpc" in backends and "--rpc" in asked:
        return None
    if failure := cpu_fallback(log):
        return failure
    if layers is not None and backends <= _CPU_BACKENDS:
        return Failure("unsupported", f"this build has only {named}, and ignores n_gpu_layers")
    if (wants_gpu and not gpu) or (gpu and all(map(_SOFTWARE_GPU.search, gpu.split(", ")[:1]))):
        return Failure("cpu_fallback", f"it ran on the CPU: {named} found {gpu or 'no GPU'}")
    return None


def _same_name(backend: str) -> str:
    return {"mtl": "metal", "hip": "rocm"}.get(backend.lower(), backend.lower())


def _plain(value: object) -> str:
    word = str(value).lower()
    return _SYNONYMS.get(word, word)
