"""The user's own prompts: a line of text for each, or JSON."""

import json
import re

from orchestrator.errors import UsageError
from orchestrator.runners.llama.text_file import read_text
from orchestrator.spec.origin import Origin

_MOST_BYTES = 64 * 2**20
_MOST_LINES = 1_000_000
_FORMS = 'Give a line of text for each prompt, or JSON: strings, or objects with a "prompt"'


def read_prompts(name: str, origin: Origin) -> list[str]:
    path = origin.find(name)
    if path is None or not path.is_file():
        folders = ", ".join(map(str, origin.directories))
        raise UsageError(f"prompts: there is no file {name} in {folders}.")
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise UsageError(f"prompts: {name} is a table. {_FORMS}.")
    if path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"prompts: {name} is over the limit of {_MOST_BYTES // 2**20} MiB.")
    text = read_text(path, "prompts")
    if text.count("\n") > _MOST_LINES:
        raise UsageError(f"prompts: {name} is over the limit of {_MOST_LINES:,} lines.")
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if is_json or re.match(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*"', text):
        prompts = _from_json(text, name)
    else:  # not `splitlines`, which also splits at characters that a prompt may hold
        prompts = [line.strip() for line in text.split("\n")]
    if not (prompts := [prompt for prompt in prompts if prompt.strip()]):
        raise UsageError(f"prompts: {name} has no prompt.")
    return prompts


def _from_json(text: str, name: str) -> list[str]:
    """Values one after another, as in JSON Lines, each of which may be a list."""
    items: list[object] = []
    decoder, value_start, end = json.JSONDecoder(), re.compile(r"[^\s\ufeff]"), 0
    while start := value_start.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise UsageError(f"prompts: {name} is not valid JSON: {error}.") from None
        items += value if isinstance(value, list) else [value]
    prompts = []
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            item = {key.strip().lower(): value for key, value in item.items()}.get("prompt")
        if not isinstance(item, str):
            raise UsageError(f"prompts: entry {number} of {name} has no prompt. {_FORMS}.")
        prompts.append(item)
    return prompts
