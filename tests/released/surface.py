"""What a user's program can rely on, found through the command line and the public names alone.

`record.py` stores what these find in the release, and the tests compare what they find now.
Each takes `cli(*words)`, which gives the status, stdout and stderr, and works in an unpacked
project.
"""

import csv
import inspect
import json
import re
from pathlib import Path

import yaml

import orchestrator

# These depend on the machine, or on the noise of one run.
_NOT_ALWAYS_THERE = re.compile(
    r"system\.(?!host|cpu\.logical|memory\.total_bytes|kernel\.name|packages\.python)"
    r"|conditions\.|blocks_needed|roofline_pct|notes\[\]\."
)
_READINGS = [
    *(f"report outputs/{run}" for run in ("commands", "race", "kernels", "llama", "multirun")),
    "report outputs/killed-commands",
    "report outputs/killed-kernels",
    "report outputs/hyperfine.json",
    "compare outputs/commands outputs/multirun",
]
_ONCE = "plan.max_blocks=1 plan.retries=0 tracking.enabled=false"
_ENDINGS = [
    f"ab true false {_ONCE}",
    f"ab false {_ONCE}",
    f"ab true false --gate {_ONCE}",
    f"ab true false check=true {_ONCE}",
    "-cd . +sweep=wedged tracking.enabled=false",
    "ab true no_such_key=1",
    "nosuchcommand",
    "report nowhere",
    "resume outputs/race",
    "compare outputs/commands outputs/commands --gate",
    "compare outputs/race outputs/race --threshold 5%",
]


def output_of(cli, *words):
    status, out, err = cli(*words)
    assert status == 0, err
    return out


def key_paths(tree, prefix=""):
    """As in `arms[].identity.device`."""
    if isinstance(tree, list):
        return {path for item in tree for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(tree, dict):
        return set()
    named = {f"{prefix}.{key}".removeprefix("."): value for key, value in tree.items()}
    return set(named).union(*(key_paths(value, path) for path, value in named.items()))


def commands(cli):
    """Each with its flags, and their choices."""
    found = {}
    for command in re.findall(r"^\s*orchestrator ([a-z]+)\b", output_of(cli, "--help"), re.M):
        text = output_of(cli, command, "--help")
        flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(re.findall(r"(?m)^  -.*", text)))
        listed = re.findall(r"(--[\w-]+) \[?\{(.*?)\}", text)
        choices = [f"{flag}={choice}" for flag, among in listed for choice in among.split(",")]
        found[command] = {*flags, *choices}
    return found


def config_groups(cli):
    groups = re.findall(r"^(\w+): (\w+(?:, \w+)+)$", output_of(cli, "--help"), re.M)
    return {group: set(options.split(", ")) for group, options in groups}


def config_keys(cli):
    """Those that `KEY=VALUE` can change, with no sweep and with each shipped one."""
    found = {}
    for sweep in ("", *config_groups(cli)["sweep"]):
        words = [f"+sweep={sweep}"] if sweep else []
        paths = key_paths(yaml.safe_load(output_of(cli, *words, "--cfg", "job")))
        found[sweep or "defaults"] = {path for path in paths if path.count(".") < 2}
    return found


def python_names(_cli):
    """Each parameter with its position or kind, and its default. A dataclass's are its fields."""
    found = {}
    for name in orchestrator.__all__:
        item = getattr(orchestrator, name)
        bases = item.__mro__[1:] if inspect.isclass(item) else ()
        found[name] = {f"is a {base.__name__}" for base in bases if base.__module__ == "builtins"}
        if inspect.isfunction(item) or inspect.isfunction(getattr(item, "__init__", None)):
            for position, each in enumerate(inspect.signature(item).parameters.values()):
                place = "keyword" if each.kind == each.KEYWORD_ONLY else position
                found[name].add(f"{place}: {each.replace(annotation=each.empty)}")
    return found


def exit_statuses(cli):
    return {words: {int(cli(*words.split())[0])} for words in _ENDINGS}


def stored_keys(directory):
    """Of the files in a run's or a multirun's directory."""
    found = {"files": {path.name for path in Path(directory).iterdir()}}
    for path in Path(directory).glob("*.json*"):
        text = path.read_text()
        records = map(json.loads, text.splitlines() if path.suffix == ".jsonl" else [text])
        paths = set().union(*map(key_paths, records))
        found[path.name] = {path for path in paths if not _NOT_ALWAYS_THERE.search(path)}
    return found


def readings(cli):
    """What the commands that only read say about the stored runs."""
    found = {}
    for words in _READINGS:
        found[words] = json.loads(output_of(cli, *words.split(), "--format", "json"))
        table = output_of(cli, *words.split(), "--format", "csv")
        found[f"{words}: CSV"] = list(csv.DictReader(table.splitlines()))
    output_of(cli, "export", "outputs/commands", "exported", "--arm", "long")
    arms = [min(Path("exported").rglob(f"{arm}.json")) for arm in ("a1", "b1", "b2", "a2")]
    found["export"] = [json.loads(path.read_text()) for path in arms]
    found["abba"] = json.loads(output_of(cli, "abba", *arms))
    frame = orchestrator.load_result("outputs/kernels")
    found["load_result"] = json.loads(frame.to_json(orient="records", double_precision=15))
    return found


NAMES = [commands, config_groups, config_keys, python_names, exit_statuses]
