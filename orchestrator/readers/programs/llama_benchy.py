"""llama-benchy, which times a server through its API: its Markdown, CSV and JSON."""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.result import Measurement, Note
from orchestrator.llama_output.names import name_of_test, parse_test
from orchestrator.readers import values
from orchestrator.readers.layouts.records import Record, lower_keys
from orchestrator.readers.llama_log import FileName
from orchestrator.readers.reader import (
    SECONDS,
    TOKENS_PER_SEC,
    Part,
    Reader,
    Reading,
    listed,
    lists,
    mapping,
)
from orchestrator.vocabulary import Params

_ARM = "llama-benchy"
_TTFT = SECONDS | {"metric": "ttft_seconds"}
_OWN_COLUMNS = {
    "t/s_(total)",
    "t/s_(req)",
    "peak_t/s",
    "ttfr_(ms)",
    "est_ppt_(ms)",
    "e2e_ttft_(ms)",
}
_TEST = re.compile(
    r"(?:(?P<prompt>\S+) +)??"
    r"(?:(?P<prefill>ctx_(?:pp|tg)) *@ *d(?P<depth>\d{1,9})|(?P<test>(?:pp|tg) ?\d.*?))"
    r"(?: *\(c(?P<concurrency>\d{1,9})\))?",
    re.IGNORECASE,
)
# Each quantity in Markdown, and in CSV.
_COLUMNS = {
    "rate": (("t/s_(total)", "t/s"), "t_s"),
    "tokens_per_sec_per_request": (("t/s_(req)",), "t_s_req"),
    "peak_tokens_per_sec": (("peak_t/s",), "peak_ts"),
    "ttft": (("e2e_ttft_(ms)",), "e2e_ttft"),
}
_THROUGH_AN_API = Note(
    kind="caveat",
    text="llama-benchy times a server through its API, so its rates are not llama-bench's.",
)
_Numbers = dict[str, dict[str, Any]]
"""By quantity: the fields of a measurement."""


def _recognises(record: Record) -> bool:
    keys = record.fields.keys()
    if record.layout == "json":
        return lists(record, "benchmarks", "pp_throughput", "tg_throughput")
    if {"test_name", "t_s_mean"} <= keys:
        return True
    test = _TEST.fullmatch(str(record.fields.get("test")))
    has_own_test = "t/s" in keys and test and (test["prefill"] or test["concurrency"])
    return "test" in keys and bool(has_own_test or keys & _OWN_COLUMNS)


def _read(part: Part) -> Reading:
    name = FileName.parse(part.path)
    reading = Reading(notes=[_THROUGH_AN_API])
    is_json = part.records[0].layout == "json"
    for case, numbers in _from_json(part) if is_json else _from_table(part, reading.skipped):
        row = {"case": case | {"model": name.model} if name else case}
        reading.measurements += _measure(row | {"arm": name.arm if name else _ARM}, numbers)
    return reading


def _measure(row: dict[str, Any], numbers: _Numbers) -> Iterator[Measurement]:
    rate, ttft = numbers.pop("rate"), numbers.pop("ttft", {})
    if not rate["value"]:
        cause = "the row states no rate"
        yield Measurement(**row, **TOKENS_PER_SEC, status="incomplete", cause=cause)
        return
    figures = {key: own["value"] for key, own in numbers.items() if own["value"]}
    yield Measurement(**row, **TOKENS_PER_SEC, **rate, **figures, status="ok")
    if ttft.get("value"):
        seconds = {key: ttft[key] / 1e3 for key in ("value", "stddev") if ttft.get(key)}
        if "samples" in ttft:
            seconds["samples"] = [sample / 1e3 for sample in ttft["samples"]]
        yield Measurement(**row, **_TTFT, **ttft | seconds, status="ok")


def _case(model: object, test: str, concurrency: int, prompt: object) -> Params:
    case: Params = {"model": str(model).strip()} if model else {}
    case |= {"test": test, "concurrency": concurrency}
    return case | {"prompt": str(prompt)} if prompt else case


def _from_table(part: Part, skipped: list[str]) -> Iterator[tuple[Params, _Numbers]]:
    for record in part.records:
        stated = record.fields
        test = _TEST.fullmatch(stated.get("test_name", stated.get("test", "")))
        counts = test and test["test"] and parse_test(test["test"])
        if test is None or not (counts or test["prefill"]):
            skipped.append(f"{record.where} names no test such as pp512.")
            continue
        name = name_of_test(*counts) if counts else f"{test['prefill'].lower()} @ d{test['depth']}"
        case = _case(stated.get("model"), name, int(test["concurrency"] or 1), test["prompt"])
        yield case, {key: _cell(record, *columns) for key, columns in _COLUMNS.items()}


def _cell(record: Record, titles: tuple[str, ...], stem: str) -> dict[str, Any]:
    stated, mean, deviation = record.fields, f"{stem}_mean", f"{stem}_std"
    if stated.get(mean):
        numbers = {"value": values.number(stated[mean], f"{record.where}: {mean}")}
        is_doubtful = record.is_open and deviation == list(stated)[-1]
        if stated.get(deviation) and not is_doubtful:
            numbers["stddev"] = values.number(stated[deviation], f"{record.where}: {deviation}")
        return numbers
    title = next((title for title in titles if title in stated), "")
    return values.mean_and_deviation(stated.get(title), f"{record.where}: {title}")


def _from_json(part: Part) -> Iterator[tuple[Params, _Numbers]]:
    model = part.records[0].fields.get("model")
    for where, entry in listed(part, "benchmarks", "concurrency"):
        concurrency, depth, prompt, generated = (
            values.count(entry.get(key), f"{where}.{key}")
            for key in ("concurrency", "context_size", "prompt_size", "response_size")
        )
        is_prefill = values.setting(entry.get("is_context_prefill_phase")) == 1
        kinds = {
            "pp": ((prompt, 0), {"ttft": "e2e_ttft"}),
            "tg": ((0, generated), {"peak_tokens_per_sec": "peak_throughput"}),
        }
        for kind, (tokens, others) in kinds.items():
            keys = {"rate": f"{kind}_throughput", **others}
            keys["tokens_per_sec_per_request"] = f"{kind}_req_throughput"
            if entry.get(keys["rate"]) is not None:
                test = f"ctx_{kind} @ d{depth}" if is_prefill else name_of_test(*tokens, depth)
                case = _case(model, test, concurrency, not is_prefill and entry.get("prompt_id"))
                yield case, {q: _metric(entry.get(k), f"{where}.{k}") for q, k in keys.items()}


def _metric(value: object, where: str) -> dict[str, Any]:
    """Its `std` divides by n, so the deviation comes from the samples."""
    if not (stated := lower_keys(mapping(value, where))):
        return {"value": None}
    numbers = {"value": values.number(stated.get("mean"), f"{where}.mean")}
    samples = stated.get("values")
    if isinstance(samples, list) and samples and all(samples):
        numbers |= values.described(samples, f"{where}.values")
    return numbers


READER = Reader(_ARM, _recognises, _read, is_anonymous=True)
