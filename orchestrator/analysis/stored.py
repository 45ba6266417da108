"""Reading this program's own directories."""

from pathlib import Path

from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.stopping import is_over
from orchestrator.analysis.summary import summarise
from orchestrator.analysis.tally import Tally
from orchestrator.journal.run_directory import RunDirectory


def is_stored(path: Path) -> bool:
    directory = RunDirectory(path)
    return directory.manifest_file.is_file() and directory.journal_file.is_file()


def read_stored(path: Path) -> Source:
    """From the journal, which is the source of truth; result.json is only a copy."""
    directory = RunDirectory(path.resolve())
    return source_of(directory, Tally(directory.read_manifest(), directory.read_jobs()))


def source_of(directory: RunDirectory, tally: Tally) -> Source:
    manifest = tally.manifest
    run = StoredRun(directory, manifest, summarise(tally), is_over(tally))
    return Source(
        id=manifest.id,
        path=directory.path,
        result=run.result,
        system=manifest.system,
        config=manifest.config,
        runs=(run,),
        is_finished=run.is_finished,
    )
