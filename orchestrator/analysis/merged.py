"""The jobs of a multirun as one result, which names those that failed or are missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from orchestrator.analysis.overall import Contest, over_all
from orchestrator.analysis.result import Comparison, Measurement, Note, Ranking, Result, Tuning
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.journal.records import Member, Multirun
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.vocabulary import Params, case_key

Row = TypeVar("Row", Measurement, Comparison, Ranking, Tuning)
MISSING_JOB = "missing_job"
FAILED_JOB = "failed_job"


def merge(directory: RunDirectory, multirun: Multirun, runs: Sequence[StoredRun | None]) -> Source:
    """`runs` has None for each member that left no run directory."""
    pairs = list(zip(multirun.members, runs, strict=True))
    present = [(member, told_apart(run, member.swept)) for member, run in pairs if run]
    rank = {case_key(case): index for index, case in enumerate(multirun.cases)}

    def in_order(rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: rank.get(case_key(row.case), len(rank)))

    notes = [note for member, run in pairs for note in _trouble(directory, member, run)]
    notes += _missing_shards(multirun)
    is_finished = all(note.kind != MISSING_JOB for note in notes)
    noted: dict[Note, list[str]] = {}
    for member, run in present:
        for note in dict.fromkeys(run.result.notes):
            noted.setdefault(note, []).append(member.directory)
    for note, where in noted.items():
        jobs = f"Job{'s' * (len(where) > 1)} {', '.join(where)}"
        notes.append(Note(kind=note.kind, text=f"{jobs}: {note.text}"))
    configs = tuple(member.config for member in multirun.members)
    contests = [
        Contest(case.case.params | run.swept, case, run.manifest)
        for _, run in present
        for case in run.tally.cases.values()
        if not run.manifest.plan.search
    ]
    overall, overall_rankings = over_all(contests, [run.tally.view for _, run in present])
    result = Result(
        name=multirun.name,
        margin=max(config["plan"]["margin"] for config in configs),  # so that every `same` holds
        alpha=_shared_alpha([run for _, run in present]),
        metrics=list(dict.fromkeys(each for _, run in present for each in run.result.metrics)),
        measurements=in_order([row for _, run in present for row in run.result.measurements]),
        comparisons=in_order([row for _, run in present for row in run.result.comparisons]),
        rankings=in_order([row for _, run in present for row in run.result.rankings]),
        overall=overall,
        overall_rankings=overall_rankings,
        notes=notes,
        tunings=in_order([row for _, run in present for row in run.result.tunings]),
    )
    return Source(
        id=multirun.id,
        path=directory.path,
        result=result,
        system=present[0][1].manifest.system if present else {},
        config=configs[0],
        job_configs=configs,
        runs=tuple(run for _, run in present),
        is_finished=is_finished,
    )


def _shared_alpha(runs: Sequence[StoredRun]) -> float | None:
    """Shards divide one α among them. Other jobs have one each."""
    if not runs or any(run.manifest.config["shard"]["count"] < len(runs) for run in runs):
        return None
    return max(run.manifest.plan.alpha for run in runs)


def told_apart(run: StoredRun, swept: Params) -> StoredRun:
    """Where jobs have the same cases, the values that were swept become part of each case."""
    if not swept:
        return run

    def extended(rows: list[Row]) -> list[Row]:
        return [row.model_copy(update={"case": row.case | swept}) for row in rows]

    result = run.result
    rows = {
        "measurements": extended(result.measurements),
        "comparisons": extended(result.comparisons),
        "rankings": extended(result.rankings),
        "tunings": extended(result.tunings),
    }
    cases = [case.with_params(swept) for case in run.manifest.cases]
    manifest = run.manifest.model_copy(update={"cases": cases})
    return replace(run, manifest=manifest, result=result.model_copy(update=rows), swept=swept)


def _trouble(parent: RunDirectory, member: Member, run: StoredRun | None) -> Iterator[Note]:
    directory = RunDirectory(parent.path / member.directory)
    job = f"Job {member.directory}" + (
        f" ({' '.join(member.overrides)})" if member.overrides else ""
    )
    if run is not None and run.is_finished:
        if run.tally.cases and all(row.status != "ok" for row in run.result.measurements):
            yield Note(kind=FAILED_JOB, text=f"{job} failed: it measured nothing.")
    elif directory.is_being_written():
        yield Note(kind=MISSING_JOB, text=f"{job} is still running.")
    elif directory.error_file.is_file():
        reason = directory.error_file.read_text(errors="replace").strip().splitlines()[:1]
        yield Note(kind=MISSING_JOB, text=f"{job} failed: {''.join(reason)}")
    else:
        state = "was stopped short" if run else "is missing: it has not started, or left nothing"
        yield Note(kind=MISSING_JOB, text=f"{job} {state}.")


def _missing_shards(multirun: Multirun) -> Iterator[Note]:
    shards = [member.config["shard"] for member in multirun.members]
    for count in sorted({shard["count"] for shard in shards}):
        asked = {shard["index"] for shard in shards if shard["count"] == count}
        if missing := ", ".join(str(index) for index in range(count) if index not in asked):
            text = f"No job was asked for shard {missing} of {count}."
            yield Note(kind=MISSING_JOB, text=text)
