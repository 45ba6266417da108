"""Output that people paste, and that is too rounded or too loose to read. It is named instead."""

import re
from collections.abc import Iterator

_GOOGLE = "Save its JSON with --benchmark_out=FILE."
_KINDS = [
    (r"Time \((?:mean|abs) ", "hyperfine's console output", "Use its --export-json."),
    (r"Benchmark +Time +CPU +Iterations", "Google Benchmark's console output", _GOOGLE),
    (r"name,iterations,real_time,", "Google Benchmark's CSV", _GOOGLE),
    (r"Name \(time in \w+\) ", "pytest-benchmark's console output", "Use its --benchmark-json."),
    (r"<table\b", "an HTML table", "Paste it as Markdown."),
]
_ANY_KIND = re.compile(f"^ *+(?:{'|'.join(f'({start})' for start, *_ in _KINDS)})", re.MULTILINE)


def unread_output(text: str) -> Iterator[str]:
    """A line about the first of each kind."""
    starts: dict[int, int] = {}
    for found in _ANY_KIND.finditer(text):
        starts.setdefault(found.lastindex or 0, found.start())
    for group, start in starts.items():
        _, name, advice = _KINDS[group - 1]
        number = text.count("\n", 0, start) + 1
        yield f"line {number} is in {name}, which is not read. {advice}"
