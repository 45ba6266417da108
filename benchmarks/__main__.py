"""`make bench`: the benchmarks that fit in an hour, or those named, one after the other."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import MISSED
from orchestrator.errors import suggest
from orchestrator.system import hardware

# The quick ones first.
USUAL = (
    "start_up",
    "ab_vs_hyperfine",
    "quick_exit",
    "read_logs",
    "long_journal",
    "second_question",
    "many_jobs",
    "decode_attention",
    "package_versions",
    "calibration",
    "tune_search",
    "change_points",
    "loading_bias",
    "mlflow_store",
    "gemv_vs_ort",
    "mul_mat",
    "roofline",
    "mul_mat_vs_ggml",
    "server_settings",
    "llama_loading",
    "llama_builds",
    "llama_tune",
    "real_model",
    "server_copy",
    "live_trial",
)
BY_NAME = ("time_to_verdict", "gemv_resources", "bisect_trial", "sliced", "self_comparison")
BENCHMARKS = (*USUAL, *BY_NAME)
_NEED_HYPERFINE = ("ab_vs_hyperfine", "time_to_verdict", "live_trial", "bisect_trial")


def what_it_lacks(name: str) -> str | None:
    if name in _NEED_HYPERFINE and not shutil.which("hyperfine"):
        return "hyperfine is not on PATH"
    if name in ("decode_attention", "mul_mat_vs_ggml") and "GGML_LIB_DIR" not in os.environ:
        return "GGML_LIB_DIR is not set; see docs/ggml.md"
    if name == "real_model" and "REAL_MODELS" not in os.environ:
        return "REAL_MODELS is not set; see docs/quantisations.md"
    if name.startswith(("llama_", "server_", "real_")) and "LLAMA_BUILDS" not in os.environ:
        return "LLAMA_BUILDS is not set; see docs/development.md"
    return None


def outcome_of(name: str) -> str:
    if lack := what_it_lacks(name):
        return f"NOT RUN: {lack}"
    print(f"\n== {name} ==", flush=True)
    start = time.monotonic()
    done = subprocess.run([sys.executable, "-m", f"benchmarks.{name}"])
    outcome = {0: "met", MISSED: "MISSED"}.get(done.returncode, "BROKEN")
    return f"{outcome} ({time.monotonic() - start:.0f} s)"


def main(names: list[str]) -> int:
    for name in (name for name in names if name not in BENCHMARKS):
        sys.exit(f"There is no benchmark '{name}'. {suggest(name, BENCHMARKS)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile the package
    cpu = hardware.cpu(Path("/"))
    print(f"On {cpu['allowed']} cores of {cpu['model']}. Run nothing else meanwhile.")
    start = time.monotonic()
    outcomes = {name: outcome_of(name) for name in names or USUAL}
    print("", *(f"{name:18}{outcome}" for name, outcome in outcomes.items()), sep="\n")
    print(f"In all, {(time.monotonic() - start) / 60:.0f} minutes.")
    return int(not all(outcome.startswith("met") for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
