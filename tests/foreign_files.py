"""Small files in other programs' formats, with made-up numbers."""

import csv
import io
import json
from pathlib import Path

import pytest

from orchestrator.readers import read_sources
from tests.support import SHARED

CORPUS = SHARED / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")
BANNER = "ggml_cuda_init: found 1 ROCm devices:\n  Device 0: Some GPU, gfx1100\n"


def vulkan(*gpus):
    """Vulkan's banner."""
    lines = [f"Found {len(gpus)} Vulkan devices:"]
    lines += [f"{n} = {gpu} (driver) | uma: 0 | fp16: 1" for n, gpu in enumerate(gpus)]
    return "".join(f"ggml_vulkan: {line}\n" for line in lines)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path):
    [source] = read_sources([Path(path)], pytest.fail)
    return source.result.measurements


def rates(rows):
    return [(row.case.get("test"), row.status, row.value) for row in rows]


def table(rates, model="tiny 1B Q4_0", backend="ROCm", deviation=0.25, finished=True, **settings):
    """llama-bench's Markdown, for `{test: rate}`."""
    header = ["model", "size", "params", "backend", *settings, "test", "t/s"]
    known = [model, "1.00 GiB", "1.00 B", backend, *map(str, settings.values())]
    rows = [[*known, test, f"{rate:.2f} ± {deviation:.2f}"] for test, rate in rates.items()]
    lines = [f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows)]
    return "".join(lines) + "\nbuild: 0abc123 (7000)\n" * finished


def record(prompt=512, generated=0, rate=800.5, **changes):
    """One result of llama-bench, as its other formats state it."""
    return {
        "build_commit": "0abc123",
        "build_number": 7000,
        "gpu_info": "Some GPU, rev 2",
        "backends": "ROCm",
        "model_filename": "C:\\models\\tiny-Q4_0-00001-of-00002.gguf",
        "model_type": "tiny 1B Q4_0",
        "model_size": 2**30,
        "flash_attn": False,
        "n_prompt": prompt,
        "n_gen": generated,
        "n_depth": 0,
        "avg_ns": round((prompt + generated) / rate * 1e9),
        "avg_ts": rate,
        "stddev_ts": 0.25,
    } | changes


def as_jsonl(records):
    return "".join(json.dumps(own) + "\n" for own in records)


def as_csv(records, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def as_sql(records, table="llama_bench"):
    columns = ", ".join(records[0])
    rows = (", ".join(f"'{value}'" for value in own.values()) for own in records)
    inserts = "".join(f"INSERT INTO {table} ({columns}) VALUES ({row});\n" for row in rows)
    return f"CREATE TABLE IF NOT EXISTS {table} ({columns});\n\n{inserts}"


def summary(*rows):
    keys = ("model", "backend", "test", "tokens_per_sec")
    return {"results": [dict(zip(keys, row, strict=True)) for row in rows]}


def arm_file(seconds, **changes):
    samples = [seconds * share for share in (0.99, 1.0, 1.01)]
    return {
        "workload": "attention",
        "tokens": 64,
        "score_token_tile": 1,
        "repetitions": 3,
        "gpu_seconds_samples": samples,
        "stages": {"score": {"samples_seconds": [sample / 2 for sample in samples]}},
    } | changes
