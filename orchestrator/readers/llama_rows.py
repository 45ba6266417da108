"""One result of llama-bench, from any of its formats, as a measurement."""

from typing import Any

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import BACKEND_FIELDS, name_of_model, name_of_test, parse_test
from orchestrator.readers import values
from orchestrator.readers.llama_log import UNKNOWN, FileName
from orchestrator.readers.reader import TOKENS_PER_SEC
from orchestrator.vocabulary import Params

Fields = dict[str, Any]

_LARGEST_DISAGREEMENT = 50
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
    "ncmoe": "n_cpu_moe",
    "mla": "mla_attn",
    "amb": "attn_max_batch",
    "rtr": "repack",
    "fmoe": "fused_moe",
    "override_tensor": "tensor_buft_overrides",
}
_NOT_SETTINGS = {
    *("", "test", "t/s", "n_prompt", "n_gen", "n_depth", "test_time", "backends", "size", "params"),
    *("avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts"),
    *("model_filename", "model_n_params", *BACKEND_FIELDS),
}


def row_fields(record: Fields, where: str, name: FileName | None) -> Fields:
    """Those of a Measurement, but for its status."""
    record = long_names(record)
    if "avg_ts" in record or "test" not in record:
        test, numbers = _from_columns(record, where)
    else:
        test = str(table_test(record))
        numbers = values.mean_and_deviation(record.get("t/s"), f"{where}: t/s")
    return {
        "case": {"model": name.model if name else model_of(record) or "model", "test": test},
        "arm": name.arm if name else backend_of(record),
        "settings": settings_of(record),
        **TOKENS_PER_SEC,
        **numbers,
    }


def long_names(record: Fields) -> Fields:
    """Without empty cells."""
    return {
        _LONG_NAMES.get(key, key): value for key, value in record.items() if value not in (None, "")
    }


def settings_of(record: Fields) -> Params:
    return {
        key: str(value).strip() if key == "build_commit" else values.named_setting(key, value)
        for key, value in record.items()
        if key not in _NOT_SETTINGS and not isinstance(value, list | dict)
    }


def model_of(record: Fields) -> str:
    return name_of_model(str(record.get("model_filename", ""))) or str(record.get("model_type", ""))


def backend_of(record: Fields) -> str:
    if "backends" in record:
        return str(record["backends"]).strip()
    flags = {name: record[key] for key, name in BACKEND_FIELDS.items() if key in record}
    raised = (name for name, flag in flags.items() if values.setting(flag) == 1)
    return next(raised, "CPU" if flags else UNKNOWN)


def table_test(record: Fields) -> str | None:
    test = parse_test(str(record.get("test")))
    return test and name_of_test(*test)


def _from_columns(record: Fields, where: str) -> tuple[str, dict[str, Any]]:
    for key in ("n_prompt", "n_gen", "avg_ts"):
        if key not in record:
            raise UsageError(f"{where} has no {key}, which every result of llama-bench has.")
    prompt, generated, depth = (
        values.count(record.get(key, 0), f"{where}: {key}")
        for key in ("n_prompt", "n_gen", "n_depth")
    )
    # ik_llama.cpp's -gp times only the generation, and says so only here: tg128@pp512.
    if prompt and generated and str(record.get("test")).strip().lower().startswith("t"):
        prompt, depth = 0, prompt
    value = values.number(record["avg_ts"], f"{where}: avg_ts")
    _check_against_time(value, prompt + generated, record, where)
    numbers: dict[str, Any] = {"value": value}
    if value and record.get("samples_ts"):
        numbers |= values.described(record["samples_ts"], f"{where}: samples_ts")
    elif "stddev_ts" in record:
        numbers["stddev"] = values.number(record["stddev_ts"], f"{where}: stddev_ts")
    return name_of_test(prompt, generated, depth), numbers


def _check_against_time(rate: float, tokens: int, record: Fields, where: str) -> None:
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
