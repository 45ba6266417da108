"""What a bisection says before it starts, and after each step."""

from collections.abc import Mapping

from orchestrator.analysis.result import BisectionStep
from orchestrator.journal.records import BisectionRecord, Commit, Subject
from orchestrator.reports.sheet import one_line
from orchestrator.reports.wording import Wording, listed
from orchestrator.vocabulary import counted, describe


def opening(record: BisectionRecord) -> str:
    return f"Bisecting {_extent(record)}. Ctrl-C stops, and keeps what is measured."


def dry_run_text(record: BisectionRecord) -> str:
    subjects = (f"  {subject_of(each)}" for each in record.subjects)
    return "\n".join(
        [
            f"It would bisect {_extent(record)} (a dry run: nothing is built or measured).",
            f"\nThe ends are compared in {record.metric}, on:",
            *subjects,
        ]
    )


def _extent(record: BisectionRecord) -> str:
    count, (good, *_, bad) = len(record.commits) - 1, record.commits
    steps = len(record.subjects) + (count - 1).bit_length() + (count > 1)
    return (
        f"{counted(count, 'commit')}, {good.short}..{bad.short}, in about {counted(steps, 'step')}"
    )


def step_line(
    row: BisectionStep, commits: Mapping[str, Commit], words: Wording, says_what: bool, so_far: bool
) -> str:
    first, own = (commits[commit].short for commit in row.commits[:2])
    if row.failed:
        text = f"{listed([commits[commit].short for commit in row.failed])} failed"
    elif row.speedup is None:
        text = "no block is complete"
    else:
        text = f"{own} {words.against(row, first)}: {finding_of(row, words)}"
        text += f" after {counted(row.blocks, 'block')}"
    where = f", {subject_of(row)}" * says_what
    return one_line(f"Step {row.step}{where}{', so far' * so_far}: {text}.")


def finding_of(row: BisectionStep, words: Wording) -> str:
    return f"looks {row.looks}" if row.looks else words.verdict(row.verdict or "")


def subject_of(row: BisectionStep | Subject) -> str:
    return f"{row.arm} on {describe(row.case)}" if row.case else row.arm
