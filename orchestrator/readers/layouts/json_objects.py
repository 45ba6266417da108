"""JSON objects: alone, one to a line, in an array that may not be closed, or pasted in a text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.readers.layouts.records import Block, IsKnown, Record, lower_keys

_MOST_BROKEN = 1000
_CUT_OFF = "a result is cut off, or is not valid JSON"
_OPENING = re.compile(r'\{\s*(?:"|\Z)')
_KEY = re.compile(r'"(\w+)"\s*:')
_BENCHMARKS = re.compile(r'"benchmarks"\s*:\s*\[', re.IGNORECASE)
_NEXT_ENTRY = re.compile(r'\s*\]|.*?(?=\{\s*")', re.DOTALL)
_C_NOT_A_NUMBER = re.compile(r'(?<=": )-?(?:nan(?:\(ind\))?|inf)(?=\s*[,}])', re.IGNORECASE)
_HALF_A_CHARACTER = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_decode = json.JSONDecoder().raw_decode


def find(text: str, is_known: IsKnown) -> tuple[list[Block], str]:
    """The objects, and the text without them. A table's row can share a line with one."""
    text = _C_NOT_A_NUMBER.sub("NaN", text)
    text = _HALF_A_CHARACTER.sub(lambda found: found[1] or "?", text)  # it could not be printed
    blocks: list[Block] = []
    rest = []
    line, counted, kept, broken = 1, 0, 0, 0
    opening = _OPENING.search(text)
    while opening:
        start = opening.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = _decode(text, start)
            found = [[record] for record in _known_within(value, line, is_known)]
        except (ValueError, RecursionError) as error:
            if (broken := broken + 1) > _MOST_BROKEN:
                raise UsageError(f"has over {_MOST_BROKEN:,} pieces of broken JSON.") from None
            block, end = _salvage(text, start, getattr(error, "pos", start + 1), line)
            found = [block] if is_known(block[0]) else []
            if not found and blocks and kept and not text[kept:start].strip(", \n"):
                blocks[-1].append(block[-1])  # too little of it is left to tell whose it is
                found = [[]]
            end = end if found else start + 1
        if found:
            blocks += filter(None, found)
            rest += [text[kept:start], "\n" * text.count("\n", start, end)]
            kept = end
        elif not text[max(start - 40, 0) : start].rpartition("\n")[2].strip(" ["):
            blocks.append([Record(line, {}, "json")])
        opening = _OPENING.search(text, end)
    return blocks, "".join([*rest, text[kept:]])


def _known_within(value: Any, line: int, is_known: IsKnown) -> Iterator[Record]:
    """Scripts wrap a program's results in objects of their own."""
    if isinstance(value, dict):
        if is_known(record := Record(line, lower_keys(value), "json")):
            yield record
            return
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _known_within(item, line, is_known)


def _salvage(text: str, start: int, fault: int, line: int) -> tuple[Block, int]:
    """A program that lists its `benchmarks` as they end leaves whole ones behind when it dies."""
    keys = dict.fromkeys(key.lower() for key in _KEY.findall(text, start, fault))
    remains = Record(line, keys, "json", damage=_CUT_OFF)
    if listing := _BENCHMARKS.search(text, start, fault):
        with suppress(ValueError, RecursionError):
            head = lower_keys(json.loads(text[start : listing.end()] + "]}"))
            entries, end, is_closed = _entries(text, listing.end())
            whole = Record(line, head | {"benchmarks": entries}, "json")
            return [whole] if is_closed else [whole, remains], end
    return [remains], max(fault, start + 1)


def _entries(text: str, end: int) -> tuple[list[dict[str, Any]], int, bool]:
    """What the benchmarks themselves print can stand between them."""
    entries: list[dict[str, Any]] = []
    with suppress(ValueError, RecursionError):
        while gap := _NEXT_ENTRY.match(text, end):
            if gap[0].strip() == "]":
                return entries, gap.end(), True
            entry, after = _decode(text, gap.end())
            if entries and next(iter(entry)) != next(iter(entries[0])):
                break
            entries.append(entry)
            end = after
    return entries, end, False
