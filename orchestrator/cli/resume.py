"""`orchestrator resume`: finish an interrupted sweep or multirun."""

from pathlib import Path

from orchestrator.app.resume import resume
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.running import tell, terminal


def main(arguments: list[str]) -> Exit:
    parser = Parser(
        "orchestrator resume", description="Finish an interrupted sweep or multirun, on this host."
    )
    parser.add_argument("path", type=Path, metavar="RUN_DIR")
    parser.add_argument("--retry-failed", action="store_true", help="run retired arms again")
    flags = parser.parse_args(arguments)
    return tell(resume(flags.path, terminal(), flags.retry_failed))
