"""llama-batched-bench and llama-sweep-bench, whose lines each time a prompt and a generation."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_model, name_of_test
from orchestrator.readers import values
from orchestrator.readers.arm_columns import UNPAIRED, arm_in, is_derived
from orchestrator.readers.layouts.records import Record, is_whole
from orchestrator.readers.llama_log import FileName, Log
from orchestrator.readers.parts import COMMAND
from orchestrator.readers.reader import TOKENS_PER_SEC, Part, Reader, Reading
from orchestrator.vocabulary import Params

_JSON_NAMES = {"b": "pl"}
_RATE_KEY = re.compile(r"^speed_(?:pp|tg)$|s_(?:pp|tg)_t/s")
_RATE_TITLE = re.compile(r"S_(?:PP|TG)[\s_]+t/s", re.IGNORECASE)
_TIMINGS = ("n_kv", "t_pp", "speed_pp", "t_tg", "speed_tg")
# By a table's width: a sweep, one with its memory columns, and batches.
_COLUMNS = dict.fromkeys((7, 9), ("pp", "tg", *_TIMINGS)) | {10: ("pp", "tg", "pl", *_TIMINGS)}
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
    stated = _stated(record)
    if record.damage:
        return {"n_kv_max", "n_batch"} <= stated.keys()
    return any(map(_RATE_KEY.search, stated)) and not stated.keys().isdisjoint({"n_kv", "pl"})


def _stated(record: Record) -> dict[str, Any]:
    fields = _under_a_header(record) if "column1" in record.fields else record.fields
    return {_JSON_NAMES.get(key, key): value for key, value in fields.items()}


def _under_a_header(record: Record) -> dict[str, Any]:
    """People paste a table's last lines. It is ours if tokens ÷ time gives the rate."""
    cells = list(record.fields.values())
    fields = dict(zip(_COLUMNS.get(len(cells), ()), cells, strict=False))
    with suppress(KeyError, ValueError):
        tokens = int(fields["tg"]) * int(fields.get("pl", 1))
        implied = float(fields["speed_tg"]) * float(fields["t_tg"])
        is_cut = record.is_open and not is_whole(cells[-1], None)
        if tokens and not is_cut and math.isclose(tokens, implied, rel_tol=0.02):
            return fields
    return {}


def _read(part: Part) -> Reading:
    name, log, preamble = FileName.parse(part.path), Log(part), _Preamble()
    reading, arm, seen = Reading(), _program_without_rows(part), 0
    implied: Params = {"is_pp_shared": 1} if any(map(_shares_a_prompt, part.records)) else {}
    for record in part.records:
        for line in part.lines[seen : (seen := record.line - part.first_line)]:
            preamble.read(line)
        if not (stated := _stated(record)):
            reading.skipped.append(f"{record.where} is cut off, or belongs to another table.")
            continue
        arm = "batched-bench" if "pl" in stated else "sweep-bench"
        model = name.model if name else preamble.model
        for rows in _rates(record, preamble.settings or implied):
            for row in rows:
                row["case"] = ({"model": model} if model else {}) | row["case"]
                row["arm"] = row["arm"] or (name.arm if name else arm)
            reading.add_contest([log.measure(row) for row in rows])
    if failure := log.failure():
        for line in part.lines[seen:]:
            preamble.read(line)
        model, rows_before = name.model if name else preamble.model, reading.measurements
        rows_before.append(log.ending(failure, model, name.arm if name else arm, rows_before))
    if any(len(contest) > 1 for contest in reading.contests):
        reading.notes.append(UNPAIRED)
    return reading


def _program_without_rows(part: Part) -> str:
    return "batched-bench" if re.search(r"is_pp_shared|\| +B \|", part.log) else "sweep-bench"


def _shares_a_prompt(record: Record) -> bool:
    """Where the line of settings was not pasted, the size of the cache still tells."""
    stated = _stated(record)
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        prompt, generated, sequences, cache = (int(stated[k]) for k in ("pp", "tg", "pl", "n_kv"))
        return sequences > 1 and prompt > 0 and cache == prompt + sequences * generated
    return False


def _rates(record: Record, above: Params) -> Iterator[list[dict[str, Any]]]:
    """For each test, a row of each arm. A table made by hand can have `S_TG t/s (PR)`."""
    stated, where = _stated(record), record.where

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
        keys = [key for key in stated if (found := _RATE_KEY.search(key)) and kind in found[0]]
        if keys and (tokens := count(kind)):
            test = name_of_test(*((tokens, 0) if kind == "pp" else (0, tokens)), depth)
            row = {"case": {"test": test, **case}, "settings": settings, **TOKENS_PER_SEC}
            yield [
                row
                | {"arm": _arm_of(record.titles.get(key, ""))}
                | values.mean_and_deviation(stated[key], f"{where}: S_{kind.upper()}")
                for key in keys
                if not is_derived(_arm_of(record.titles.get(key, "")))
            ]


def _arm_of(title: str) -> str:
    unit = _RATE_TITLE.search(title)
    return arm_in(title, unit) if unit else ""


READER = Reader(
    "llama-batched-bench, llama-sweep-bench", _recognises, _read, reads_logs=True, is_anonymous=True
)
