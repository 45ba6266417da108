"""Small files in other programs' formats, with made-up numbers."""

import csv
import io
import json
from pathlib import Path

import pytest

from orchestrator.readers import read_sources
from tests.support import ROOT, SHARED, call_cli

CORPUS = SHARED / "corpus"
SAMPLES = ROOT / "tests/data/foreign"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")
BANNER = "ggml_cuda_init: found 1 ROCm devices:\n  Device 0: Some GPU, gfx1100\n"
BACKEND_OPS = """Backend 1/2: Vulkan0
  Device description: Some GPU
  MUL_MAT(type_a=q4_0,m=4096,n=1,k=512,bs=[1,1]):  9 runs - 2000.00 us/run - 4.00 GFLOP/run - \x1b[1;34m 2.00 TFLOPS\x1b[0m
  ADD(type=f32,ne=[8,1]): ggml_vulkan: Compiling shaders
      9 runs -  4.00 us/run -  48 kB/run -  10.00 GB/s
  ADD(type=bf16,ne=[8,1]): not supported
"""  # noqa: E501
KERNEL_EXPLORER = """ 10.00 us 3357.08 GB/s float16 m=1 n=4096 k=4096 is_symmetric=True Int4
 40.00 us 839.27 GB/s float16 m=1 n=4096 k=4096 Dense
"""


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


def result_of(path):
    [source] = read_sources([Path(path)], pytest.fail)
    return source.result


def read(path):
    return result_of(path).measurements


def compared(capsys, before, after):
    """The comparisons of two files with these contents that have a speedup."""
    paths = write("before.log", before), write("after.log", after)
    output = call_cli(capsys, "compare", *paths, "--format=json")[1]
    return [row for row in json.loads(output)["comparisons"] if row["speedup"]]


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
