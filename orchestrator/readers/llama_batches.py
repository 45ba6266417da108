"""llama-batched-bench and llama-sweep-bench, whose lines each time a prompt and a generation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_model, name_of_test
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record
from orchestrator.readers.llama_log import FileName, Log
from orchestrator.readers.parts import COMMAND
from orchestrator.readers.reader import TOKENS_PER_SEC, Part, Reader, Reading
from orchestrator.vocabulary import Params

_JSON_NAMES = {"s_pp_t/s": "speed_pp", "s_tg_t/s": "speed_tg", "b": "pl"}
_SETTING_KEY = re.compile(r"n_(?!kv$)\w+|is_\w+|flash_attn")
_SETTINGS_LINE = re.compile(r"\w+: (n_kv_max = .*)")
_SETTING = re.compile(r"(\w+) = ([^,\s]+)")
_LOADED = re.compile(r"loaded meta data with .* from (.+?\.gguf)")
_ASKED = re.compile(r"(?:^|\s)(?:-m|--model) +[\"']?([^\"'\n]+?\.gguf)")


@dataclass
class _Preamble:
    """What the lines above a result have stated, since no result names its model."""

    model: str | None = None
    settings: Params = field(default_factory=dict)
    _has_command: bool = False

    def read(self, line: str) -> None:
        self._has_command |= COMMAND.search(line) is not None
        if found := _LOADED.search(line) or (self._has_command and _ASKED.search(line)):
            self.model = name_of_model(found[1])
        elif stated := _SETTINGS_LINE.search(line):
            self.settings = {k: values.setting(v) for k, v in _SETTING.findall(stated[1])}


def _recognises(record: Record) -> bool:
    keys = {_JSON_NAMES.get(key, key) for key in record.fields}
    if record.damage:
        return {"n_kv_max", "n_batch"} <= keys
    return not keys.isdisjoint({"speed_pp", "speed_tg"}) and not keys.isdisjoint({"n_kv", "pl"})


def _read(part: Part) -> Reading:
    name, log, preamble = FileName.parse(part.path), Log(part), _Preamble()
    rows, arm, seen = [], _program_without_rows(part), 0
    for record in part.records:
        for line in part.lines[seen : (seen := record.line - part.first_line)]:
            preamble.read(line)
        stated = {_JSON_NAMES.get(key, key): value for key, value in record.fields.items()}
        arm = "batched-bench" if "pl" in stated else "sweep-bench"
        model = name.model if name else preamble.model
        for row in _rates(stated, preamble.settings, record.where):
            row["case"] = ({"model": model} if model else {}) | row["case"]
            rows.append(log.measure(row | {"arm": name.arm if name else arm}))
    if failure := log.failure():
        for line in part.lines[seen:]:
            preamble.read(line)
        model = name.model if name else preamble.model
        rows.append(log.ending(failure, model, name.arm if name else arm, rows))
    return Reading(rows)


def _program_without_rows(part: Part) -> str:
    return "batched-bench" if re.search(r"is_pp_shared|\| +B \|", part.log) else "sweep-bench"


def _rates(stated: dict[str, Any], above: Params, where: str) -> Iterator[dict[str, Any]]:
    def count(key: str) -> int:
        if key not in stated:
            raise UsageError(f"{where} has no {key.upper()}, which the name of its test needs.")
        return values.count(stated[key], f"{where}: {key.upper()}")

    settings = above | {
        key: values.setting(value)
        for key, value in stated.items()
        if _SETTING_KEY.fullmatch(key) and value != ""
    }
    case: Params = {}
    depth = 0
    if "pl" in stated:  # N_KV is then the cache that the line needs
        case = {"concurrency": count("pl"), "n_prompt": count("pp"), "n_gen": count("tg")}
        if settings.pop("is_pp_shared", 0):
            case["shared_prompt"] = True
    else:
        depth = count("n_kv")
    for kind in ("pp", "tg"):
        if f"speed_{kind}" in stated and (tokens := count(kind)):
            test = name_of_test(*((tokens, 0) if kind == "pp" else (0, tokens)), depth)
            rate = values.mean_and_deviation(stated[f"speed_{kind}"], f"{where}: S_{kind.upper()}")
            yield {"case": {"test": test, **case}, "settings": settings, **TOKENS_PER_SEC, **rate}


READER = Reader(
    "llama-batched-bench, llama-sweep-bench", _recognises, _read, reads_logs=True, is_anonymous=True
)
