"""`orchestrator resume`: finish an interrupted sweep or multirun."""

from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path

from orchestrator.analysis.question import Question
from orchestrator.app.resume import resume
from orchestrator.cli.command import Exit, Parser, add_globs
from orchestrator.cli.running import tell, terminal
from orchestrator.spec.plan import A_YEAR_S


def main(arguments: list[str]) -> Exit:
    parser = Parser(
        "orchestrator resume", description="Finish an interrupted sweep or multirun, on this host."
    )
    parser.add_argument("path", type=Path, metavar="RUN_DIR")
    parser.add_argument("--retry-failed", action="store_true", help="run retired arms again")
    parser.add_argument(
        "--more",
        type=_seconds,
        metavar="SECONDS",
        help="measure for this much longer: what is undecided or wide, or else everything",
    )
    add_globs(parser, "with --more, spend the time on")
    flags = parser.parse_args(arguments)
    question = Question(only=tuple(flags.only), skip=tuple(flags.skip))
    if question and flags.more is None:
        parser.error("--only and --skip choose what gets the time of --more, which is missing.")
    return tell(resume(flags.path, terminal(), flags.retry_failed, flags.more, question))


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(text.strip().removesuffix("s"))) <= A_YEAR_S:
            return seconds
    raise ArgumentTypeError(f"'{text}' should be a number of seconds above 0, and at most a year")
