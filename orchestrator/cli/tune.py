"""`orchestrator tune`: the fastest llama-server command for a model."""

import argparse
import math
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from orchestrator.app.tune import take_in_changes, tune_config
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.plain_config import apply_setting, default_config, shipped_group
from orchestrator.errors import UsageError, suggest
from orchestrator.journal.naming import new_run_path, repeating_command
from orchestrator.llama_output.names import name_of_model
from orchestrator.reports.dry_run import render_plan
from orchestrator.reports.formats import FORMATS
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from orchestrator.spec.tuning import Goal

_SIZE = re.compile(r"(\d+(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?(b?)", re.IGNORECASE)
_LEAST_MEMORY = 2**20


def main(arguments: list[str]) -> Exit:
    flags = _parser().parse_intermixed_args(arguments)
    for word in (word for word in flags.settings if "=" not in word):
        raise UsageError(f"tune takes one model, and '{word}' is no KEY=VALUE.")
    if len(flags.tests) > 1:
        raise UsageError("--for: give one test. pp512+tg128 is a prompt and its reply together.")
    origin = Origin(launch_dir=Path.cwd())
    goal = Goal(
        model=_model(flags.model),
        test=flags.tests[0] if flags.tests else "pp512+tg128",
        binaries=flags.binary,
        concurrency=flags.concurrency,
        context=flags.context,
        max_memory_bytes=flags.max_memory,
        max_kld=flags.max_kld,
        text=flags.text,
    )
    proposed = tune_config(default_config(), goal, flags.budget, origin)
    config = deepcopy(proposed)
    for setting in flags.settings:
        apply_setting(setting.lstrip("+"), config)
    take_in_changes(config, proposed)
    path = config.pop("hydra", {}).get("run", {}).get("dir") or new_run_path()
    sweep = build_sweep(config, origin)
    if sweep.config.dry_run:
        print(render_plan(sweep))
        return Exit()

    from orchestrator.app.sweep import start
    from orchestrator.cli.running import tell, terminal

    command = repeating_command(["tune", *arguments], sweep.seed)
    return tell(start(sweep, Path(str(path)), command, terminal(flags.format)))


def _parser() -> Parser:
    parser = Parser(
        "orchestrator tune",
        description="Search llama-server's flags for a model, and confirm the best against the "
        "defaults.",
        epilog="Config keys work too: 'vary.threads=[6,8]' dry_run=true tracking.enabled=false",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, or a shipped model such as smollm2_135m")
    add("settings", nargs="*", metavar="KEY=VALUE", help=argparse.SUPPRESS)
    add(
        "--binary",
        action="append",
        default=[],
        metavar="PATH",
        help="a llama-server or its folder; repeat it to choose among builds (default: on PATH)",
    )
    add(
        "--for",
        dest="tests",
        action="append",
        default=[],
        metavar="TEST",
        help="the request, such as tg128, pp2048 or tg128@d8192 (default: pp512+tg128)",
    )
    add("--concurrency", type=int, default=1, metavar="N", help="requests at once (default: 1)")
    add("--context", type=int, metavar="N", help="the server's -c (default: 4096 a request)")
    add("--budget", type=_positive, default=300, metavar="SECONDS", help="(default: 300)")
    add("--max-memory", type=_bytes, metavar="SIZE", help="such as 12G; of the GPUs, if any")
    add(
        "--max-kld",
        type=_positive,
        metavar="X",
        help="allow a lossy cache, up to this",
    )
    add("--text", metavar="FILE", help="on which to measure that KL divergence")
    add("--format", choices=FORMATS, default="table")
    return parser


def _model(word: str) -> dict[str, Any]:
    shipped, path = shipped_group("models"), Path(word).expanduser()
    if path.is_file():
        return {"model": {"path": str(path.absolute()), "label": name_of_model(word)}}
    if word in shipped:
        return {word: shipped[word]}
    if path.is_dir():
        raise UsageError(
            f"tune takes one model, and {word} is a folder. To choose among its files, run "
            f"`orchestrator +sweep=llama +vary.model={word} quality.text=FILE`."
        )
    hint = "" if "/" in word or "." in word else suggest(word, shipped)
    raise UsageError(f"'{word}' is neither a file nor a shipped model. {hint}".strip())


def _positive(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"should be a number above 0, not '{text}'")


def _bytes(text: str) -> float:
    """GB is decimal. G and GiB are binary, as memory is sold."""
    if size := _SIZE.fullmatch(text.strip()):
        base = 1000 if size[4] and not size[3] else 1024
        count = float(size[1]) * base ** " kmgt".index((size[2] or " ").lower())
        if count >= _LEAST_MEMORY:
            return float(count)
    raise argparse.ArgumentTypeError(f"should be a size such as 800M or 12G, not '{text}'")
