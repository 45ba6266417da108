"""The made-up files in tests/data/foreign, against the readings in their index.tsv."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.foreign_files import SAMPLES
from tests.support import call_cli

INDEX = list(csv.DictReader((SAMPLES / "index.tsv").read_text().splitlines(), delimiter="\t"))


def output(capsys, *words):
    status, printed, errors = call_cli(capsys, *words, "--format=json")
    assert (status, errors) == (0, "")
    return json.loads(printed)


def row_with(rows, value):
    [row] = [row for row in rows if row["value"] == pytest.approx(float(value), rel=1e-3)]
    return row


@pytest.mark.parametrize("expected", INDEX, ids=lambda expected: expected["file"])
def test_a_file_gives_its_listed_reading(expected, capsys):
    path = SAMPLES / expected["file"]
    rows = output(capsys, "report", path)["measurements"]
    for value in expected["values"].split(","):
        row_with(rows, value)
    statuses = {row["status"] for row in rows} - {"ok"} or {"-"}
    assert statuses == set(expected["statuses"].split(","))
    for claim in expected["also"].removeprefix("-").split("; "):
        subject, _, statement = claim.partition(": ")
        if subject == "rows":
            assert len(rows) == int(statement)
        elif subject == "comparisons":
            compared = output(capsys, "compare", Path(path, "before.log"), Path(path, "after.log"))
            assert len(compared["comparisons"]) == int(statement)
        elif subject:
            key, verb, text = re.fullmatch(r"(\S+) (is|has|lacks) (.*)", statement).groups()
            found = row_with(rows, subject)
            for step in key.split("."):
                found = found[step]
            holds = str(found) == text if verb == "is" else (text in str(found)) == (verb == "has")
            assert holds, (claim, found)
