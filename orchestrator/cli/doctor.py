"""`orchestrator doctor`: devices, llama-bench, the store, and what makes this machine noisy."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from orchestrator.app.doctor import diagnose
from orchestrator.cli.command import Exit, Parser
from orchestrator.reports.terminal import make_console
from orchestrator.vocabulary import spell


def main(arguments: list[str]) -> Exit:
    description = "Show the machine's state, and what to change for quieter numbers."
    Parser("orchestrator doctor", description=description).parse_args(arguments)
    diagnosis = diagnose()

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for topic, facts in diagnosis.facts.items():
        for name, line in _lines(topic, facts):
            table.add_row(Text(name), Text(line))
    console = make_console()
    console.print(table)
    tips = diagnosis.tips
    console.print("\nFor quieter numbers:" if tips else "\nNothing here should make timings noisy.")
    for tip in tips:
        console.print(f"- {tip}", style="yellow")
    return Exit()


def _lines(topic: str, facts: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(facts, Mapping):
        yield topic, str(facts)
    elif all(isinstance(value, Mapping) for value in facts.values()):
        for index, one in facts.items():
            yield from _lines(f"{topic} {index}", one)
    else:
        yield topic, ", ".join(_fact(key, value) for key, value in facts.items())


def _fact(key: str, value: Any) -> str:
    if key.endswith("_bytes"):
        return f"{key.removesuffix('_bytes')}: {value / 2**30:.1f} GiB"
    return f"{key}: {spell(value) or 'unset'}"
