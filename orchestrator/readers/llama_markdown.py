"""llama-bench's Markdown tables, in logs that may hold several runs and anything else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestrator.llama_output.names import parse_test
from orchestrator.readers.records import Record, Records

BANNER = re.compile(r"\s*(?:ggml_cuda_init:|ggml_vulkan: Found|load_backend:|ggml_metal_\w*init:)")
_TRAILER = re.compile(r"\s*build: (\w+) \((\d+)\)")
_SIZE = re.compile(r"[\d.,]+\s*[GM]iB", re.IGNORECASE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_FIRST_COLUMNS = ["model", "size", "params", "backend"]


@dataclass
class Run:
    lines: list[str] = field(default_factory=list)
    records: Records = field(default_factory=Records)


def runs(text: str) -> Iterator[Run]:
    """One per start of llama-bench, so that a failure is charged to the right rows."""
    run = Run()
    header: list[str] = []
    for number, line in enumerate(text.split("\n"), start=1):
        cells = _cells(line)
        is_header = {"test", "t/s"} <= {cell.lower() for cell in cells}
        if (is_header and run.records.found) or (run.records.rows and BANNER.match(line)):
            yield run
            run = Run()
        run.lines.append(line)
        if is_header:
            header, run.records.found = [cell.lower() for cell in cells], True
        elif record := _record(cells, header):
            if line.lstrip().startswith("|") and not line.rstrip().endswith("|"):
                run.records.damage = f"line {number} is cut off"
            else:
                run.records.rows.append((f"line {number}", record))
            run.records.found = True
        elif trailer := _TRAILER.match(line):
            for _, row in run.records.rows:
                row.setdefault("build_commit", trailer[1])
                row.setdefault("build_number", trailer[2])
        elif len(cells) > 1 and _SIZE.fullmatch(cells[1]) and run.records.found:
            run.records.damage = f"line {number} is cut off"
    yield run


def _cells(line: str) -> list[str]:
    if "|" not in line:
        return []
    cells = _CELL_BORDER.split(line.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().strip("*`").replace("\\|", "|") for cell in cells]


def _record(cells: list[str], header: list[str]) -> Record | None:
    if header and len(cells) == len(header) and parse_test(cells[header.index("test")]):
        return dict(zip(header, cells, strict=True))
    size = next((index for index, cell in enumerate(cells) if _SIZE.fullmatch(cell)), 0)
    if not size or len(cells) < size + 5 or not parse_test(cells[-2]):
        return None
    # llama-bench does not escape a `|` in a model's name.
    cells = ["|".join(cells[:size]), *cells[size:]]
    if len(cells) == len(header):
        return dict(zip(header, cells, strict=True))
    # Without a header, the columns at both ends are certain and those between are not.
    between = [f"column{index}" for index in range(5, len(cells) - 1)]
    return dict(zip([*_FIRST_COLUMNS, *between, "test", "t/s"], cells, strict=True))
