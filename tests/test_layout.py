"""The shape of the package."""

import ast
import tomllib

from tests.support import ROOT

PACKAGE = ROOT / "orchestrator"
# Each imports only from those before it.
LAYERS = [
    "errors",
    "vocabulary",
    "redaction",
    "llama_output",
    "stats",
    "workloads",
    "spec",
    "schedule",
    "models",
    "runners",
    "system",
    "journal",
    "analysis",
    "engine",
    "readers",
    "reports",
    "tracking",
    "cli",
    "api",
    "__main__",
]


def test_imports_run_one_way():
    backwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        nodes = ast.walk(ast.parse(path.read_text()))
        for module in (node.module for node in nodes if isinstance(node, ast.ImportFrom)):
            if module.startswith("orchestrator.") and LAYERS.index(module.split(".")[1]) > own:
                backwards.append(f"{path.relative_to(ROOT)} imports {module}")
    assert backwards == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")]
    assert sorted(listed) == sorted([*found, "orchestrator.conf", "orchestrator.kernels"])
