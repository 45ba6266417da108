"""What is slow to import waits until it is needed. benchmarks/start_up.py has the times."""

import subprocess
import sys

import pytest

from tests.mlflow_support import unused_port
from tests.support import ROOT, start_cli

SLOW = {"mlflow", "scipy", "pyopencl", "matplotlib", "pandas", "onnxruntime", "huggingface_hub"}


@pytest.mark.parametrize(
    ("words", "also_unneeded"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["ab", "true", "false", "dry_run=true"], {"numpy"}),
        (["+sweep=llama", "dry_run=true"], {"numpy"}),
        (["+sweep=check", "dry_run=true"], set()),
        (["report", ROOT / "tests/data/format-1/commands"], {"numpy", "hydra"}),
        (["report", ROOT / "tests/data/format-1/commands", "--pairs"], {"orchestrator.readers"}),
    ],
)
def test_a_command_that_measures_nothing_imports_nothing_slow(words, also_unneeded):
    code = (
        "import sys; from orchestrator.cli.main import main; "
        "assert main() == 0; print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    imported = set(done.stderr.split())
    assert done.returncode == 0, done.stderr
    assert "orchestrator.errors" in imported
    assert imported & (SLOW | also_unneeded) == set()


def test_the_result_is_printed_before_mlflow_is_written():
    dead = f"tracking.uri=http://127.0.0.1:{unused_port()}"
    process = start_cli("ab", "true", "plan.max_blocks=1", dead, stderr=subprocess.STDOUT)
    said, _ = process.communicate()
    assert said.index("\nab\n") < said.index("Connection refused")


def test_the_names_for_a_workload_come_without_the_rest():
    code = (
        "import sys; from orchestrator import Launch, Layout, Problem, UnsupportedError; "
        "print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    layers = {name.split(".")[1] for name in imported if name.startswith("orchestrator.")}
    assert layers == {"errors", "workloads"}
