"""hyperfine's options for how a command is run, as settings of backends."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from orchestrator.cli.command import Parser
from orchestrator.errors import UsageError
from orchestrator.spec.commands import needs_a_shell
from orchestrator.spec.plan import MOST_REPETITIONS

TITLE = "as in hyperfine"
_ANY_CODE = "all-non-zero"
_OPTIONS = (
    *("setup", "conclude", "teardown", "input", "ignore_failure", "exit_code", "show_output"),
    *("shell_command", "first_warmups", "runs", "min_runs", "max_runs"),
    *("parameter_list", "parameter_scan", "export_json", "export_csv", "export_markdown"),
)


def add_hyperfine_options(parser: Parser) -> None:
    add = parser.add_argument_group(f"how a command is run, {TITLE}").add_argument
    for flags, key, meaning in (
        (("-s", "--setup"), "setup", "before a command's first execution"),
        (("-C", "--conclude"), "conclude", "after each execution"),
        (("-c",), "teardown", "after its last one, as is --cleanup beside --setup or --conclude"),
    ):
        add(*flags, dest=key, action="append", default=[], metavar="COMMAND", help=f"run {meaning}")
    text = "discarded executions before a command's first timed one"
    add("-w", dest="first_warmups", type=count_from(0), metavar="N", help=text)
    add("--input", metavar="FILE", help="the stdin of each execution (default: null)")
    text = "time executions that fail too; --ignore-failure=1,2 allows only those exit codes"
    add("-i", "--ignore-failure", nargs="?", metavar="CODES", help=text)
    text = "the only exit codes that count as success; give one list for all commands, or for each"
    add("--exit-code", action="append", default=[], metavar="CODES", help=text)
    add("--show-output", action="store_true", help="show their stdout and stderr")
    add("-S", dest="shell_command", metavar="SHELL", help="such as 'bash --norc'; or --shell=SHELL")
    text = "no shell, whatever the commands look like"
    add("-N", dest="shell_command", action="store_const", const="none", help=text)


def spelt_out(word: str) -> str:
    """A value that may be left out must not swallow the command after it."""
    if re.fullmatch(r"-i|-Ni|-iN|--ignore-failure", word):
        return f"-{'N' * ('N' in word)}i{_ANY_CODE}"
    return re.sub(r"^--shell=(?=.)", "-S", word)


def backend_settings(
    flags: argparse.Namespace, texts: Sequence[str], hooks: dict[str, list[Any]]
) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Those for all commands, and those with a value for all or for each, which `hooks` are among.

    `texts` are the commands, and what will be pasted into them.
    """
    given = hooks | {"setup": flags.setup, "teardown": flags.teardown}
    if flags.setup or flags.conclude:
        given |= {"teardown": flags.teardown + hooks.get("cleanup", []), "cleanup": flags.conclude}
    shared = {
        "shell_command": {"default": "/bin/sh"}.get(flags.shell_command, flags.shell_command),
        "stdin": None if flags.input in ("null", "/dev/null") else flags.input,
        "first_warmups": flags.first_warmups or None,
    }
    if flags.shell and flags.shell_command:
        raise UsageError("--shell asks for /bin/sh, and -N or -S for something else. Give one.")
    if _is_hyperfines(flags) and not (flags.shell or flags.shell_command):
        if any(map(needs_a_shell, texts)):
            shared["shell"] = True
        else:  # the commands are spared its start
            given = {key: [*map(_in_a_shell, own)] for key, own in given.items()}
    if flags.show_output:  # stdout holds a document for a program to read
        shared["output"] = "inherit" if getattr(flags, "format", "table") == "table" else "stderr"
    given["exit_codes"] = _exit_codes(flags)
    return {k: v for k, v in shared.items() if v is not None}, {k: v for k, v in given.items() if v}


def count_from(least: int) -> Any:
    def count(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= MOST_REPETITIONS):
            limits = f"from {least} to {MOST_REPETITIONS:,}"
            raise argparse.ArgumentTypeError(f"'{text}' should be a whole number {limits}")
        return int(text)

    return count


def _is_hyperfines(flags: argparse.Namespace) -> bool:
    values = (getattr(flags, option, None) for option in _OPTIONS)
    return any(value is not None and value is not False and value != [] for value in values)


def _in_a_shell(line: str) -> object:
    return ["/bin/sh", "-c", line] if needs_a_shell(line) or "{" in line else line


def _exit_codes(flags: argparse.Namespace) -> list[object]:
    if flags.ignore_failure is None:
        return [_codes(text, "--exit-code") for text in flags.exit_code]
    if flags.exit_code:
        raise UsageError("--exit-code and --ignore-failure both say what succeeds. Give one.")
    if flags.ignore_failure == _ANY_CODE:
        return ["any"]
    return [[0, *_codes(flags.ignore_failure, "--ignore-failure")]]


def _codes(text: str, flag: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,3}(?:, *[0-9]{1,3})*", text):
        raise UsageError(f"{flag}: write exit codes with commas between them, not '{text}'.")
    return [int(code) for code in text.split(",")]
