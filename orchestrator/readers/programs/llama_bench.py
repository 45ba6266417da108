"""llama-bench's output in any format, with the failures that its logs tell of."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from orchestrator.analysis.result import Measurement
from orchestrator.errors import UsageError
from orchestrator.llama_output.banner import BANNER
from orchestrator.llama_output.failures import Failure, classify
from orchestrator.llama_output.names import name_of_model, parse_test
from orchestrator.readers.layouts.markdown import SIZE
from orchestrator.readers.layouts.records import Layout, Record
from orchestrator.readers.llama_log import UNKNOWN, FileName, Log
from orchestrator.readers.llama_rows import Fields, backend_of, long_names, row_fields, table_test
from orchestrator.readers.parts import COMMAND
from orchestrator.readers.reader import Part, Reader, Reading

_OWN_WORDS = re.compile(
    r"error: (?:failed|unable) to (?:load model|create (?:the llama_)?context)|: GGML_ASSERT\("
)
_MODEL_PATH = re.compile(r"model '([^'\n]+)'")
_BACKEND = re.compile(r"[Ff]ound \d+ (\w+) devices")
_TRAILER = re.compile(r"\s*build: (\w+) \((\d+)\)")
_ARRAY_OPENS = re.compile(r"^ *\[[ ,]*$", re.MULTILINE)
_ARRAY_CLOSES = re.compile(r"^[ ,]*\[?[ ,]*\]", re.MULTILINE)
_FIRST_COLUMNS = ["model", "size", "params", "backend"]
_ROUNDING = 0.00501


def _recognises(record: Record) -> bool:
    keys = record.fields.keys()
    if "avg_ts" in keys or (record.damage is not None and "build_commit" in keys):
        return True
    if "column1" in keys:
        return _fields(record) is not record.fields
    # Other programs copy its table, and add rates of their own.
    rates = [key for key in keys if "t/s" in key or key.endswith("(ms)")]
    return "test" in keys and rates == ["t/s"]


def _fields(record: Record) -> Fields:
    """Without a header, the columns at both ends are certain and those between are not."""
    cells = list(record.fields.values())
    is_headerless = record.layout == "markdown" and "column1" in record.fields
    if not (
        is_headerless and len(cells) > 5 and SIZE.fullmatch(cells[1]) and parse_test(cells[-2])
    ):
        return record.fields
    keys = [*_FIRST_COLUMNS, *list(record.fields)[4:-2], "test", "t/s"]
    return dict(zip(keys, cells, strict=True))


def _read(part: Part) -> Reading:
    name, reading = FileName.parse(part.path), Reading()
    if any(record.layout == "json" for record in part.records) and _is_unclosed(part.log):
        part.damage = part.damage or "the JSON ends without its ], as it does when a run dies"
    log = Log(part)
    trailers = [(n, found) for n, line in enumerate(part.lines) if (found := _TRAILER.match(line))]
    for record in part.records:
        fields = _fields(record)
        if "test#2" in fields:
            raise UsageError(f"{record.where} is under two columns named test. Split the table.")
        if "avg_ts" not in fields and not table_test(fields):
            reading.skipped.append(f"{record.where} names no test such as pp512.")
            continue
        builds = (found for n, found in trailers if part.first_line + n > record.line)
        if record.layout == "markdown" and (build := next(builds, None)):
            fields = fields | {"build_commit": build[1], "build_number": build[2]} | fields
        says_cpu = backend_of(long_names(fields)) == "CPU"
        row = log.measure(row_fields(fields, record.where, name), says_cpu=says_cpu)
        reading.measurements.append(row)
    if failure := log.failure():
        reading.measurements.append(_ending(part, log, failure, reading.measurements))
    return reading


def _is_unclosed(log: str) -> bool:
    return _ARRAY_OPENS.search(log) is not None and _ARRAY_CLOSES.search(log) is None


def read_failed_start(part: Part, *, is_all_log: bool) -> Reading:
    """For lines that hold no results. A banner above some other table is no failure."""
    log = part.log
    has_banner = is_all_log and BANNER.search(log)
    if not (has_banner or _OWN_WORDS.search(log)):
        is_its_log = FileName.parse(part.path) or COMMAND.search(log)
        failure = classify(log, has_rows=False) if is_its_log else None
        if failure is None or (failure.status == "incomplete" and log.strip() != "["):
            return Reading()
    return _read(part)


def _ending(part: Part, log: Log, failure: Failure, rows: Sequence[Measurement]) -> Measurement:
    if name := FileName.parse(part.path):
        return log.ending(failure, name.model, name.arm, rows)
    path, backend = _MODEL_PATH.search(part.log), _BACKEND.search(part.log)
    model = rows[-1].case["model"] if rows else part.path.stem
    if path and (not rows or failure.status == "load_error"):
        model = name_of_model(path[1])
    arm = rows[-1].arm if rows else backend[1] if backend else UNKNOWN
    return log.ending(failure, model, arm, rows)


def _copies(records: Sequence[Record]) -> Iterator[Record]:
    """`-o json -oe md` logs each result twice. The layout that says more is kept."""
    layouts = get_args(Layout)
    if len({record.layout for record in records}) < 2:
        return
    originals: dict[tuple[str, int], list[tuple[Fields, set[str]]]] = defaultdict(list)
    for record in sorted(records, key=lambda record: layouts.index(record.layout)):
        try:
            row = row_fields(_fields(record), record.where, None)
        except UsageError:  # it is reported when the record is read
            continue
        test, cents = row["case"]["test"], round((row["value"] or 0) * 100)
        near = (own for step in (0, -1, 1) for own in originals.get((test, cents + step), ()))
        for original, seen_in in near:
            if record.layout not in seen_in and _repeats(row, original):
                seen_in.add(record.layout)
                yield record
                break
        else:
            originals[test, cents].append((row, {record.layout}))


def _repeats(row: Fields, original: Fields) -> bool:
    own, other = row["settings"], original["settings"]
    shared = own.keys() & other.keys()
    stated = [key for key in shared if key == "model_type" or isinstance(own[key], int)]
    is_close = abs((row["value"] or 0) - (original["value"] or 0)) <= _ROUNDING
    return is_close and all(own[key] == other[key] for key in stated)


READER = Reader("llama-bench", _recognises, _read, reads_logs=True, copies=_copies)
