"""One result of llama-bench, from any of its formats, as a measurement."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import stdev
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_model, name_of_test, parse_test
from orchestrator.readers import values
from orchestrator.readers.records import Record
from orchestrator.vocabulary import Params

TOKENS_PER_SEC: dict[str, Any] = {"metric": "tokens_per_sec", "unit": "t/s", "better": "higher"}

_ENDINGS = re.compile(r"(?:\.(?:log|txt|out|md|csv|tsv|jsonl?|sql|sqlite3?|db))+$", re.IGNORECASE)
_MEAN_AND_DEVIATION = re.compile(r"(\d[\d.,]*)(?:[^\d.,]+(\d[\d.,]*))?\D*")
_LARGEST_DISAGREEMENT = 50
_OLD_BACKEND_FLAGS = {
    "cuda": "CUDA",
    "vulkan": "Vulkan",
    "kompute": "Kompute",
    "metal": "Metal",
    "sycl": "SYCL",
    "opencl": "OpenCL",
}
_LONG_NAMES = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "fa": "flash_attn",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "embd": "embeddings",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "dev": "devices",
    "nopo": "no_op_offload",
    "noh": "no_host",
}
_NOT_SETTINGS = {
    *("", "test", "t/s", "n_prompt", "n_gen", "n_depth", "test_time", "backends", "size", "params"),
    *("avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts"),
    *("model_filename", "model_n_params", *_OLD_BACKEND_FLAGS),
}


@dataclass(frozen=True)
class FileName:
    """`<model>[-00001-of-00003]__<backend>[__tag...]`"""

    model: str
    arm: str

    @classmethod
    def parse(cls, path: Path) -> "FileName | None":
        model, *parts = _ENDINGS.sub("", path.name).split("__")
        if not (model and parts and parts[0]):
            return None
        backend, *tags = parts
        tags = [tag for tag in tags if tag and not tag.startswith(("longctx", "curve-"))]
        return cls(name_of_model(model), "__".join([backend, *tags]))


def row_fields(record: Record, where: str, name: FileName | None) -> dict[str, Any]:
    """Those of a Measurement, but for its status."""
    record = {
        _LONG_NAMES.get(key, key): value for key, value in record.items() if value not in (None, "")
    }
    if "avg_ts" in record or "t/s" not in record:
        test, numbers = _from_columns(record, where)
    else:
        test, numbers = _from_table(record, where)
    settings: Params = {
        key: str(value).strip() if key == "build_commit" else values.setting(value)
        for key, value in record.items()
        if key not in _NOT_SETTINGS and not isinstance(value, list | dict)
    }
    own_model = name_of_model(str(record.get("model_filename", ""))) or record.get("model_type")
    return {
        "case": {"model": name.model if name else str(own_model or "model"), "test": test},
        "arm": name.arm if name else _backend(record),
        "settings": settings,
        **TOKENS_PER_SEC,
        **numbers,
    }


def _backend(record: Record) -> str:
    if "backends" in record:
        return str(record["backends"]).strip()
    flags = _OLD_BACKEND_FLAGS.items()
    return next((name for key, name in flags if values.setting(record.get(key)) == 1), "CPU")


def _from_table(record: Record, where: str) -> tuple[str, dict[str, Any]]:
    test = parse_test(str(record.get("test")))
    if test is None:
        raise UsageError(f"{where}: test should be like pp512, not {record.get('test')!r}.")
    # What stands for ± depends on the code pages that the log went through.
    match = _MEAN_AND_DEVIATION.fullmatch(str(record["t/s"]))
    if match is None:
        return name_of_test(*test), {"value": None}
    return name_of_test(*test), {
        "value": values.number(match[1], f"{where}: t/s"),
        "stddev": values.number(match[2], f"{where}: t/s") if match[2] else None,
    }


def _from_columns(record: Record, where: str) -> tuple[str, dict[str, Any]]:
    for key in ("n_prompt", "n_gen", "avg_ts"):
        if key not in record:
            raise UsageError(f"{where} has no {key}, which every result of llama-bench has.")
    prompt, generated, depth = (
        values.count(record.get(key, 0), f"{where}: {key}")
        for key in ("n_prompt", "n_gen", "n_depth")
    )
    value = values.number(record["avg_ts"], f"{where}: avg_ts")
    _check_against_time(value, prompt + generated, record, where)
    numbers: dict[str, Any] = {"value": value}
    if value and record.get("samples_ts"):
        samples = values.samples(record["samples_ts"], f"{where}: samples_ts")
        numbers |= {"samples": samples, "sample_count": len(samples)}
        numbers["stddev"] = stdev(samples) if len(samples) > 1 else None
    elif "stddev_ts" in record:
        numbers["stddev"] = values.number(record["stddev_ts"], f"{where}: stddev_ts")
    return name_of_test(prompt, generated, depth), numbers


def _check_against_time(rate: float, tokens: int, record: Record, where: str) -> None:
    """A spreadsheet in a decimal-comma locale reads 52.720000 as 52,720,000."""
    nanoseconds = values.setting(record.get("avg_ns"))
    if isinstance(nanoseconds, str) or nanoseconds <= 0 or not tokens:
        return
    implied = tokens / nanoseconds * 1e9
    if rate > implied * _LARGEST_DISAGREEMENT and rate.is_integer() and rate > 1e5:
        raise UsageError(
            f"{where}: avg_ts is {record['avg_ts']}, but avg_ns implies {implied:.2f}. "
            "A spreadsheet may have dropped the decimal point: use the file that llama-bench wrote."
        )
