"""Reading this program's own directories. The journal is the truth; result.json is only a copy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.bisection.stored import read_bisection
from orchestrator.analysis.merged import merge
from orchestrator.analysis.notes import scope_note
from orchestrator.analysis.question import Question, Scope
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.stopping import is_over
from orchestrator.analysis.summary import summarise
from orchestrator.analysis.tally import Tally
from orchestrator.errors import UsageError
from orchestrator.journal.records import Manifest
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.vocabulary import Params


def is_stored(path: Path) -> bool:
    directory = RunDirectory(path)
    is_run = directory.manifest_file.is_file() and directory.journal_file.is_file()
    return is_run or directory.multirun_file.is_file() or directory.bisection_file.is_file()


def read_stored(path: Path, question: Question | None = None) -> Source:
    directory = RunDirectory(path.resolve())
    if bisection := directory.bisection:
        if question:
            raise UsageError("a bisection has no other question to answer. Report it as it is.")
        return read_bisection(bisection)
    multirun = directory.read_multirun() if directory.multirun_file.is_file() else None
    places: list[tuple[RunDirectory, Params]] = [(directory, {})]
    if multirun:
        places = [(RunDirectory(directory.path / m.directory), m.swept) for m in multirun.members]
    started = {
        own: (own.read_manifest(), swept)
        for own, swept in places
        if not multirun or own.manifest_file.is_file()
    }
    scope = question.scope_of(list(started.values())) if question and started else None
    runs = {own: _run_of(own, _read(own, *each, scope)) for own, each in started.items()}
    if multirun:
        source = merge(directory, multirun, [runs.get(own) for own, _ in places])
    else:
        source = _source_of(runs[directory])
    return _with_note(source, scope, list(started.values())) if scope else source


def read_tally(directory: RunDirectory) -> Tally:
    return Tally(directory.read_manifest(), directory.read_jobs())


def source_of(directory: RunDirectory, tally: Tally) -> Source:
    return _source_of(_run_of(directory, tally))


def _read(directory: RunDirectory, manifest: Manifest, swept: Params, scope: Scope | None) -> Tally:
    if scope is None:
        return Tally(manifest, directory.read_jobs())
    view = scope.view_of(manifest, swept)
    tally = Tally(view.manifest, view=view)
    tally.read_part(directory.skim_jobs(tally.is_wanted))
    return tally


def _source_of(run: StoredRun) -> Source:
    return Source(
        id=run.manifest.id,
        path=run.directory.path,
        result=run.result,
        system=run.manifest.system,
        config=run.manifest.config,
        runs=(run,),
        is_finished=run.is_finished,
    )


def _run_of(directory: RunDirectory, tally: Tally) -> StoredRun:
    return StoredRun(directory, tally.manifest, tally, summarise(tally), is_over(tally))


def _with_note(source: Source, scope: Scope, runs: Sequence[tuple[Manifest, Params]]) -> Source:
    notes = [*source.result.notes, scope_note(scope, runs)]
    return replace(source, result=source.result.model_copy(update={"notes": notes}))
