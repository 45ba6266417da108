"""A file that is cut off anywhere gives whole rows or a clear error, never a wrong number."""

import json
import random
import re
from pathlib import Path

import pytest

from orchestrator.errors import UsageError
from orchestrator.readers.document import Document
from orchestrator.readers.foreign import read_file
from tests.foreign_files import (
    BACKEND_OPS,
    KERNEL_EXPLORER,
    SAMPLES,
    arm_file,
    as_csv,
    as_jsonl,
    as_sql,
    record,
    summary,
    table,
)

CUTS = 12
RECORDS = [record(), record(0, 128, 40.25, n_depth=1024)]
TABLE = table({"pp512": 800.55, "tg128 @ d1024": 40.25})


def without_outer_bars(text):
    return re.sub(r"^\| *| *\|$", "", text, flags=re.MULTILINE)


TEXTS = {
    path.name: path.read_text()
    for path in SAMPLES.glob("*.*")
    if path.stem not in ("README", "index")
}
TEXTS |= {f"bare {name}": without_outer_bars(text) for name, text in TEXTS.items() if "\n|" in text}
TEXTS |= {
    "table": TABLE,
    "bare table": without_outer_bars(TABLE),
    "headerless table": TABLE.split("\n", 2)[2],
    "headerless sweep": TEXTS["sweep-bench.log"].split("\n", 4)[4],
    "headerless batches": TEXTS["batched-bench.log"].split("\n", 4)[4],
    "pasted table": "model\tbackend\ttest\tt/s\nm\tROCm\tpp512\t800.55 ± 0.25\n",
    "csv": as_csv(RECORDS),
    "jsonl": as_jsonl(RECORDS),
    "sql": as_sql(RECORDS),
    "backend ops": BACKEND_OPS,
    "kernel_explorer": KERNEL_EXPLORER,
    "summary": json.dumps(summary(("m", "b", "tg1", 12.5))),
    "arm file": json.dumps(arm_file(1.5)),
    "long parameter": "command,mean,stddev,parameter_n\nzip -1,1.5,0.1,1\nzip -12,2.5,0.1,12\n",
}


def valued(text):
    rows = read_file(Document(Path("run.log"), text.encode())).reading.measurements
    return [row for row in rows if row.value is not None]


@pytest.mark.parametrize("name", sorted(TEXTS))
def test_any_prefix_gives_whole_rows_or_an_error(name):
    text = TEXTS[name]
    whole = valued(text)
    assert whole
    choose, anywhere = random.Random(name).choices, range(len(text))
    in_numbers = [digit.start() for digit in re.finditer(r"(?<=[\d.])[\d.]", text)]
    ends = {*choose(anywhere, k=CUTS), *choose(in_numbers, k=CUTS), *anywhere[-20:]}
    for end in sorted(ends):
        try:
            rows = valued(text[:end])
        except UsageError:
            continue
        for row in rows:
            # Nothing marks the end of a kernel's name, and a deviation may be missing.
            assert any(
                (row.case, row.metric, row.value, row.samples)
                == (o.case, o.metric, o.value, o.samples)
                and row.stddev in (o.stddev, None)
                and (o.arm.startswith(row.arm) if name == "kernel_explorer" else o.arm == row.arm)
                for o in whole
            ), text[:end][-200:]
