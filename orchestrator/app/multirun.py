"""A multirun: recording its plan, having its jobs launched, and merging what comes back."""

import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.app.conclude import conclude, tracker_for
from orchestrator.app.ending import Ending, interrupted
from orchestrator.app.listener import Listener
from orchestrator.app.members import Planned, describe_members
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import UsageError
from orchestrator.journal.records import Multirun
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor

_MOST_NAMES = 3


def start_multirun(
    jobs: Sequence[Planned],
    path: Path,
    command: list[str],
    launch: Callable[[], None],
    listener: Listener,
) -> Ending:
    """`launch` has `run_member` called for each job, anywhere, and returns when all have ended."""
    directory, first = RunDirectory(path.resolve()), jobs[0].sweep
    if is_stored(directory.path) or directory.manifest_file.exists():
        raise UsageError(
            f"hydra.sweep.dir: {directory.path} already holds a run. Choose a new one."
        )
    tracker = tracker_for(first.config, first.origin, listener.say)
    redactor = Redactor(command, *(job.sweep.config.model_dump(mode="json") for job in jobs))
    members, cases = describe_members(jobs, redactor)
    record = Multirun(
        id=uuid.uuid4().hex,
        name=_name_of(jobs),
        created=datetime.now(UTC),
        command=redactor.tree(command),
        origin=first.origin,
        members=members,
        cases=cases,
    )
    directory.write(directory.multirun_file.name, record.model_dump_json(indent=2) + "\n")

    stop = None
    try:
        with signals_raise():
            launch()
    except Signalled as signalled:
        stop = interrupted(signalled)
    except Exception as error:  # whatever the launcher did, the directories tell the truth
        listener.say(f"warning: the launcher failed: {redactor.text(str(error).strip())}")
    if stop is None:
        redactor.files_under(directory.path / ".submitit")
    return conclude(read_stored(directory.path), first.config, tracker, stop, listener)


def _name_of(jobs: Sequence[Planned]) -> str:
    """Or one sweep's rows would stand under another's name."""
    names = list(dict.fromkeys(job.sweep.config.name for job in jobs))
    return "+".join(names[:_MOST_NAMES] + ["more"] * (len(names) > _MOST_NAMES))
