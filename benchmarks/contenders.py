"""orchestrator, hyperfine and pyperf, each asked whether command B differs from command A."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scipy.stats import ttest_ind

from benchmarks.harness import ORCHESTRATOR

# An open verdict is followed by what it would need, in brackets.
_VERDICT_AND_BLOCKS = re.compile(r"(faster|slower|same|undecided)(?: \(.*?\))? +(\d+)")


class Answer(NamedTuple):
    verdict: str
    """About B: `faster`, `slower`, or a word for neither."""
    seconds: float
    blocks: int = 0


def counting_to(number: int) -> str:
    return f"awk 'BEGIN {{ for (i = 0; i < {number}; i++) sum += i }}'"


def ab(a: str, b: str, *options: str, to_its_end: bool = False) -> Answer:
    """Timed from its start until the verdict is printed, or until its reports are stored too."""
    command = [*ORCHESTRATOR, "ab", "-n", "a", "-n", "b", a, b, *options]
    with tempfile.TemporaryDirectory() as directory:
        start = time.monotonic()
        with subprocess.Popen(
            command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            row = next((line for line in process.stdout if line.startswith("b ")), None)
            if row is None:
                sys.exit(process.communicate()[1])
            if to_its_end:
                process.communicate()
            seconds = time.monotonic() - start
            process.terminate()
            process.wait()
    verdict, blocks = _VERDICT_AND_BLOCKS.search(row).groups()
    return Answer(verdict, seconds, int(blocks))


def hyperfine(a: str, b: str, directory: Path, runs: int) -> str:
    """It gives no verdict, so Welch's test at 5% is applied to its samples."""
    export = directory / "times.json"
    _output_of("hyperfine", "-N", "--warmup=1", f"--runs={runs}", "--export-json", export, a, b)
    before, after = (result["times"] for result in json.loads(export.read_text())["results"])
    test = ttest_ind(after, before, equal_var=False)
    return "none" if test.pvalue >= 0.05 else "slower" if test.statistic > 0 else "faster"


def pyperf(a: str, b: str, directory: Path, processes: int) -> str:
    """Its own verdict. Fixed loops spare it a calibration that would use up a short trial."""
    module = [sys.executable, "-m", "pyperf"]
    files = directory / "a.json", directory / "b.json"
    for command, file in zip((a, b), files, strict=True):
        options = ["--quiet", "--loops=8", f"--processes={processes}", "--output", file]
        _output_of(*module, "command", *options, "--", *shlex.split(command))
    found = re.search("faster|slower", _output_of(*module, "compare_to", *files))
    return found[0] if found else "none"


class Paced:
    """A peer that is given as many repetitions as fit a time, judging by its trials so far."""

    def __init__(self, peer: Callable[[str, str, Path, int], str], repetition_s: float) -> None:
        self._peer = peer
        self._repetition_s = repetition_s
        self._owed_s = 0.0

    def compare(self, a: str, b: str, seconds: float) -> Answer:
        repetitions = max(2, round((seconds + self._owed_s) / self._repetition_s))
        with tempfile.TemporaryDirectory() as directory:
            start = time.monotonic()
            verdict = self._peer(a, b, Path(directory), repetitions)
            took = time.monotonic() - start
        self._repetition_s = (self._repetition_s + took / repetitions) / 2
        self._owed_s += seconds - took
        return Answer(verdict, took)


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
