"""The rows that llama-bench prints, and whether they are what was asked for."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from orchestrator.llama_output.failures import Failure
from orchestrator.llama_output.names import BACKEND_FIELDS, parse_test

Row = dict[str, Any]
Test = tuple[int, int, int]
"""Prompt, generated and depth."""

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
_ECHOED_IN_ANOTHER_FORM = (
    "--tensor-split",
    "--device",
    "--fit-target",
    "--defrag-thold",
    "--rpc",
    "--max-gpu",
)
_SYNONYMS = {"true": "1", "on": "1", "false": "0", "off": "0", "auto": "-1"}
_ROW_START = re.compile(r'\{\s*"')


def rows_by_test(stdout: str) -> dict[Test, list[Row]]:
    """From lines of JSON or an array. A wrapper's banner and a row cut off are passed over."""
    rows: dict[Test, list[Row]] = {}
    for start in _ROW_START.finditer(stdout):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            row, _ = json.JSONDecoder().raw_decode(stdout, start.start())
            if named := parse_test(row.get("test", "")):  # all that tells a fork's -gp from -pg
                row |= zip(("n_prompt", "n_gen", "n_depth"), named, strict=True)
            if min(row["samples_ns"]) > 0:
                test = (row["n_prompt"], row["n_gen"], row.get("n_depth", 0))
                rows.setdefault(test, []).append(row)
    return rows


def backends_of(row: Row) -> list[str]:
    """All that are registered. Older builds and a fork have a field for each."""
    if "backends" in row:
        return [name.strip() for name in str(row["backends"]).split(",")]
    fields = BACKEND_FIELDS | {"blas": "BLAS", "rpc": "RPC"}
    return [name for key, name in fields.items() if _plain(row.get(key)) == "1"] or ["CPU"]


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
    if "--threads-batch" in asked and not row["n_gen"]:  # which it then echoes as n_threads
        asked = {**asked, "--threads": asked["--threads-batch"]}
    for flag, value in asked.items():
        field = _FIELD_OF_FLAG.get(flag, flag.removeprefix("--").replace("-", "_"))
        if flag not in _ECHOED_IN_ANOTHER_FORM and _plain(row.get(field, value)) != _plain(value):
            cause = f"this build ignores {flag} {value}: it reports {field} = {row[field]}"
            return Failure("unsupported", cause)
    return None


def _plain(value: object) -> str:
    word = str(value).lower()
    return _SYNONYMS.get(word, word)
