"""Stored runs, from folders and from MLflow, as series with change points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from orchestrator.analysis.source import StoredRun
from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.app.catch_up import catch_up
from orchestrator.errors import UsageError, suggest
from orchestrator.history.commit_order import CommitOrder
from orchestrator.history.readings import Machines, Reading, readings_of
from orchestrator.history.result import History
from orchestrator.history.summary import Options, summarise
from orchestrator.readers.sources import find_stored
from orchestrator.revisions.git import Repository
from orchestrator.spec.cases import Case
from orchestrator.spec.selection import matches, select
from orchestrator.tracking.backlog import Backlog
from orchestrator.tracking.store import display_uri, store_uri
from orchestrator.tracking.stored_sweeps import stored_sweeps

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Choice:
    """Which runs, and which of their rows."""

    places: Sequence[str]
    """Folders, and MLflow stores."""
    experiment: str | None = None
    machines: Machines = "host"
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    metrics: Sequence[str] = ()
    repo: Path | None = None


class _Named(NamedTuple):
    names: tuple[str, ...]


def read_history(choice: Choice, options: Options, warn: Warn) -> History:
    if choice.repo:
        Repository.holding(choice.repo)
    runs: dict[object, tuple[int, list[Reading]]] = {}
    folders = dict.fromkeys([choice.repo or Path.cwd()])
    for place in choice.places:
        for name, run in _runs_at(place, choice.experiment, warn):
            manifest, jobs = run.manifest, run.tally.job_count
            if runs.get(key := (manifest.id, manifest.created), (-1,))[0] < jobs:  # of copies
                runs[key] = jobs, list(readings_of(run, name, choice.machines))
            repos = (pin["repo"] for pin in manifest.config.get("pinned", ()) if pin["repo"])
            own = [*filter(None, map(manifest.origin.find, repos)), *manifest.origin.directories]
            folders |= dict.fromkeys(own)
    readings = _chosen([each for _, own in runs.values() for each in own], choice)
    commits = {each.commit for each in readings if each.commit}
    return summarise(readings, CommitOrder(commits, filter(Path.is_dir, folders)), options)


def _runs_at(place: str, experiment: str | None, warn: Warn) -> Iterator[tuple[str, StoredRun]]:
    path, uri, count = Path(place), store_uri(place or ".", Path.cwd()), 0
    stored: Iterator[tuple[str, Path]]
    if path.is_dir():
        stored = ((str(own), own) for own in ([path] if is_stored(path) else find_stored(path)))
    elif "://" in uri or uri.startswith("databricks"):
        catch_up(Backlog(uri), warn)
        stored = stored_sweeps(uri, experiment)
    else:
        problem = "is a file" if path.exists() else "does not exist"
        raise UsageError(f"{path} {problem}. Give a folder of runs, or an MLflow store.")
    lack = "no runs of this program"
    for name, folder in stored:
        try:
            if not is_stored(folder):
                raise UsageError("it is still running, or its artifacts are gone.")
            source = read_stored(folder)
            if source.result.bisection:
                lack = "only bisections. `ab` with a --rev for each commit makes a history"
                raise UsageError("it is a bisection, whose steps stop too early to be compared.")
        except UsageError as error:
            warn(f"skipped {name}: {error}")
            continue
        for run in source.runs:
            job = run.directory.path.relative_to(source.path).parts
            count += 1
            yield "/".join([name, *job]), run
    if not count:
        raise UsageError(f"{display_uri(place)} holds {lack}.")


def _chosen(readings: list[Reading], choice: Choice) -> list[Reading]:
    """The globs choose among arms and cases as elsewhere, and among sweeps and machines."""
    known = dict.fromkeys(each.topic.metric for each in readings)
    for metric in (metric for metric in choice.metrics if metric not in known):
        raise UsageError(f"--metric: no run has a row for '{metric}'. {suggest(metric, known)}")
    readings = [each for each in readings if each.topic.metric in (choice.metrics or known)]
    if choice.only or choice.skip:
        facets = {each: _facets(each) for each in readings}
        every = [list({*own}) for own in zip(*facets.values(), strict=True)]
        select([own for facet in every for own in facet], [_Named(())], choice.only, choice.skip)
        kept = [{own for own in facet if matches(own, choice.only)} or {*facet} for facet in every]
        readings = [
            each
            for each, own in facets.items()
            if all(a in b and not matches(a, choice.skip) for a, b in zip(own, kept, strict=True))
        ]
    if not readings:
        raise UsageError("there is no measurement to show.")
    return readings


def _facets(reading: Reading) -> tuple[_Named, ...]:
    topic = reading.topic
    case = Case(params=topic.case, model=str(topic.case.get("model", "")))
    return tuple(
        _Named(tuple(own)) for own in (reading.names, case.names, [topic.sweep], [topic.machine])
    )
