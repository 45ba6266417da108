"""The shape of the package."""

import ast
import re
import tomllib

from orchestrator.spec.kinds import shipped_kinds
from tests.support import ROOT

PACKAGE = ROOT / "orchestrator"
# Each imports only from those before it.
LAYERS = [
    "errors",
    "vocabulary",
    "secret_spellings",
    "redaction",
    "llama_output",
    "stats",
    "search",
    "system",
    "revisions",
    "workloads",
    "spec",
    "schedule",
    "runners",
    "plugin",
    "journal",
    "analysis",
    "history",
    "engine",
    "readers",
    "reports",
    "tracking",
    "app",
    "cli",
    "api",
    "__main__",
]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    backwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for name in imported_by(path):
            package, layer, *_ = [*name.split("."), ""]
            if package == "orchestrator" and layer in LAYERS[own + 1 :]:
                backwards.append(f"{path.relative_to(ROOT)} imports {name}")
    assert backwards == []


def test_hydra_and_mlflow_stay_at_the_edges():
    homes = {
        "hydra": ["cli"],
        "omegaconf": ["cli"],
        "mlflow": ["tracking"],
        "pyopencl": ["runners", "system"],
    }
    strays = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        for name in imported_by(path)
        if (home := homes.get(name.split(".")[0]))
        and path.relative_to(PACKAGE).parts[0] not in home
    ]
    assert strays == []


def test_the_use_cases_neither_parse_arguments_nor_print():
    front_ends = r"argparse|rich\b|sys\b|logging|.*\.(print_\w+|terminal\.\w+|Progress)$"
    for path in (PACKAGE / "app").glob("*.py"):
        assert [name for name in imported_by(path) if re.match(front_ends, name)] == [], path
        nodes = ast.walk(ast.parse(path.read_text()))
        assert {node.id for node in nodes if isinstance(node, ast.Name)}.isdisjoint(
            {"print", "input", "exit"}
        ), path


def test_nothing_is_mocked_outside_the_tests():
    names = (name for path in PACKAGE.rglob("*.py") for name in imported_by(path))
    assert [name for name in names if name.startswith(("unittest", "mock"))] == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")]
    assert sorted(listed) == sorted([*found, "orchestrator.conf", "orchestrator.kernels"])


def test_nothing_outside_the_runners_names_a_runner_kind():
    kinds = {reference.rpartition(".")[0] for reference in shipped_kinds().values()}
    assert len(kinds) >= 3
    strays = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        for name in imported_by(path)
        if name.startswith(tuple(kinds)) and path.relative_to(PACKAGE).parts[0] != "runners"
    ]
    assert strays == []


def test_the_core_has_no_special_case_for_a_runner_kind():
    core = ("stats", "search", "spec", "schedule", "journal", "analysis", "engine")
    paths = [path for layer in core for path in (PACKAGE / layer).rglob("*.py")]
    strays = [
        f"{path.relative_to(ROOT)} has {node.value!r}"
        for path in [*paths, *(PACKAGE / "runners").glob("*.py")]
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in shipped_kinds()
    ]
    assert strays == []
