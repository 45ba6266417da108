"""A bisection's directory as one source. Its steps are told apart as a multirun's jobs are."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.analysis.bisection.readings import StepReader
from orchestrator.analysis.bisection.rows import bisection_of, step_row
from orchestrator.analysis.bisection.search import Readings
from orchestrator.analysis.measurements import measure
from orchestrator.analysis.merged import told_apart
from orchestrator.analysis.notes import notes, same_files
from orchestrator.analysis.result import BisectionStep, Comparison, Measurement, Note, Result
from orchestrator.analysis.source import Source, StoredRun
from orchestrator.analysis.tally import Tally
from orchestrator.journal.records import BisectionRecord
from orchestrator.journal.run_directory import RunDirectory

_STEP_KEY = "bisect_step"


def step_directory(directory: RunDirectory, number: int) -> RunDirectory:
    return RunDirectory(directory.path / str(number + 1))


def read_bisection(directory: RunDirectory) -> Source:
    record = directory.read_bisection()
    read: dict[int, Readings] = {}
    caveats: dict[str, Note] = {}
    rows, runs = [], []
    for number, step in enumerate(record.steps):
        own = step_directory(directory, number)
        if own.manifest_file.is_file():
            tally = Tally(own.read_manifest(), own.read_jobs())
            read[number] = StepReader(tally, step.commits).read()
            rows.append(step_row(record, number, read))
            runs.append(_run_of(own, tally, rows[-1], record))
            if step.purpose != "search" and not read[number].failed:
                alike = same_files(tally.manifest, runs[-1].result.comparisons)
                found = [*notes(tally, []), *(alike if step.purpose == "ends" else ())]
                caveats |= {note.kind: note for note in found}
        elif own.error_file.is_file():
            read[number] = Readings.of_a_refused_candidate(step)
            rows.append(step_row(record, number, read))
            said = own.error_file.read_text(errors="replace").strip()
            caveats[f"step {number}"] = Note(kind="skipped", text=f"Step {number + 1}: {said}")
    plan = record.config["plan"]
    result = Result(
        name=record.config["name"],
        margin=plan["margin"],
        alpha=plan["alpha"],
        metrics=list(dict.fromkeys(each for run in runs for each in run.tally.metrics.values())),
        measurements=[row for run in runs for row in run.result.measurements],
        comparisons=[row for run in runs for row in run.result.comparisons],
        notes=list(caveats.values()),
        bisection=bisection_of(record, rows, record.metric),
    )
    return Source(
        id=record.id,
        path=directory.path,
        result=result,
        system=runs[0].manifest.system if runs else {},
        config=record.config,
        runs=tuple(runs),
        is_finished=record.finding is not None,
    )


def _run_of(
    directory: RunDirectory, tally: Tally, row: BisectionStep, record: BisectionRecord
) -> StoredRun:
    [case] = tally.cases.values()
    rows = measure(case, tally.manifest, out_of_budget=False)
    result = Result(
        name=tally.manifest.name,
        measurements=[_from_above(own, row.step) for own in rows if own.status != "incomplete"],
        comparisons=list(_comparisons(case.arms, row, record)),
    )
    # The step's own limits are only there to keep the engine from ending it.
    limits = {key: record.config["plan"][key] for key in ("min_blocks", "max_blocks", "budget_s")}
    plan = tally.manifest.plan.model_copy(update=limits)
    run = StoredRun(directory, tally.manifest, tally, result, is_finished=True)
    run = replace(run, manifest=tally.manifest.model_copy(update={"plan": plan}))
    return told_apart(run, {_STEP_KEY: row.step})


def _from_above(row: Measurement, step: int) -> Measurement:
    """The log that a failure names is in the step's directory."""
    cause = row.cause and row.cause.replace("See logs/", f"See {step}/logs/")
    return row.model_copy(update={"cause": cause})


def _comparisons(
    arms: list[str], row: BisectionStep, record: BisectionRecord
) -> Iterator[Comparison]:
    """A step of the search has no share of α, and so no verdict."""
    if row.verdict and row.purpose != "search" and not row.failed:
        yield Comparison(
            **row.model_dump(include={"case", "blocks", "speedup", "low", "high", "alpha"}),
            baseline=arms[0],
            arm=arms[1],
            metric=record.metric,
            verdict=row.verdict,
            stop_reason=None if row.verdict == "undecided" else "decided",
        )
