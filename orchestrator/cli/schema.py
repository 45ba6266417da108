"""`orchestrator schema`: the JSON Schema of sweep files."""

from orchestrator.app.init import schema_text
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn


def main(arguments: list[str]) -> Exit:
    description = "Print the JSON Schema of sweep files, with every runner kind that is installed."
    Parser("orchestrator schema", description=description).parse_args(arguments)
    print(schema_text(warn), end="")
    return Exit()
