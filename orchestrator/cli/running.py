"""A sweep in the terminal: its progress, its table and its last words."""

import shlex
import sys
from collections.abc import Iterator

from orchestrator.analysis.source import Source
from orchestrator.app.ending import Ending
from orchestrator.app.listener import Listener
from orchestrator.cli.command import Exit
from orchestrator.cli.messages import say
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.formats import print_source
from orchestrator.reports.progress import Progress
from orchestrator.reports.terminal import make_console
from orchestrator.spec.config import Config
from orchestrator.vocabulary import counted


def terminal(format: str = "table", waits: bool = True) -> Listener:
    def show(source: Source, config: Config) -> None:
        print_source(source, format, config.sort)
        sys.stdout.flush()

    return Listener(say, lambda tally: Progress(make_console(stderr=True), tally), show, waits)


def tell(ending: Ending) -> Exit:
    words = "\n".join(_last_words(ending))
    if words:
        say(words)
    return Exit(
        ending.status, ending.source.path if ending.source else None, words, ending.is_gated
    )


def _ran_on_slurm(directory: RunDirectory) -> bool:
    command = directory.read_multirun().command if directory.multirun_file.is_file() else []
    return any(word.startswith("hydra/launcher=") and "slurm" in word for word in command)


def _last_words(ending: Ending) -> Iterator[str]:
    if ending.stop and ending.source:
        resume = shlex.join(["orchestrator", "resume", str(ending.source.path)])
        yield f"Stopped short: {ending.stop.reason}"
        yield f"Every finished job is kept. To go on: {resume}"
        if _ran_on_slurm(RunDirectory(ending.source.path)):
            yield "That measures on the host where it is called, so call it through `srun`."
    elif ending.stop:
        yield f"Stopped before the first job: {ending.stop.reason}"
    yield from (f"Gate failed: {failure}" for failure in ending.gate_failures)
    yield from (f"Check failed: {failure}" for failure in ending.check_failures)
    yield from (f"Skip this commit: {doubt}" for doubt in ending.doubts)
    if ending.passed_undecided:
        yield (
            f"Gate passed with {counted(ending.passed_undecided, 'comparison')} undecided, where "
            "a loss may hide. A strict gate passes only if a loss is excluded."
        )
