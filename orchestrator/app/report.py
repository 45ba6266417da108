"""Run directories and other programs' files, read for a report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.cut import cut
from orchestrator.analysis.question import Question
from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.errors import UsageError


def read_report(
    paths: Sequence[Path],
    warn: Callable[[str], None],
    question: Question | None = None,
    *,
    apart: bool = False,
) -> list[Source]:
    """One source that holds everything, or with `apart` one for each thing that was found."""
    if len(paths) == 1 and is_stored(paths[0]):
        parts = [read_stored(paths[0], question)]
    else:
        from orchestrator import readers  # a tenth of a second, which one run can do without

        parts = readers.read_parts(paths, warn)
        parts = _asked(parts, question, warn) if question else parts
    for part in parts:
        if not part.is_finished:
            warn(f"{part.path} is not finished; `orchestrator resume` carries on with it.")
    return parts if apart or len(parts) == 1 else [readers.merge(parts)]


def _asked(
    parts: Sequence[Source], question: Question, warn: Callable[[str], None]
) -> list[Source]:
    """Those that have the arms and cases that it names."""
    answers, refusals = [], []
    for part in parts:
        try:
            if part.runs:
                answers.append(read_stored(part.path, question))
            else:
                answers.append(replace(part, result=cut(part.result, question)))
        except UsageError as error:
            refusals.append(f"{part.path}: {error}")
    if not answers:
        raise UsageError(refusals[0])
    for refusal in refusals:
        warn(f"skipped {refusal}")
    return answers
