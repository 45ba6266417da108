"""Reading this program's own directories. The journal is the truth; result.json is only a copy."""

from pathlib import Path

from orchestrator.analysis.merged import merge
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.stopping import is_over
from orchestrator.analysis.summary import summarise
from orchestrator.analysis.tally import Tally
from orchestrator.journal.run_directory import RunDirectory


def is_stored(path: Path) -> bool:
    directory = RunDirectory(path)
    is_run = directory.manifest_file.is_file() and directory.journal_file.is_file()
    return is_run or directory.multirun_file.is_file()


def read_stored(path: Path) -> Source:
    directory = RunDirectory(path.resolve())
    if not directory.multirun_file.is_file():
        return source_of(directory, read_tally(directory))
    multirun = directory.read_multirun()
    members = [RunDirectory(directory.path / member.directory) for member in multirun.members]
    runs = [_run_of(d, read_tally(d)) if d.manifest_file.is_file() else None for d in members]
    return merge(directory, multirun, runs)


def read_tally(directory: RunDirectory) -> Tally:
    return Tally(directory.read_manifest(), directory.read_jobs())


def source_of(directory: RunDirectory, tally: Tally) -> Source:
    run = _run_of(directory, tally)
    return Source(
        id=run.manifest.id,
        path=directory.path,
        result=run.result,
        system=run.manifest.system,
        config=run.manifest.config,
        runs=(run,),
        is_finished=run.is_finished,
    )


def _run_of(directory: RunDirectory, tally: Tally) -> StoredRun:
    return StoredRun(directory, tally.manifest, tally, summarise(tally), is_over(tally))
