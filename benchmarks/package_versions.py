"""Two versions of a Python package, in two folders under one name. One does twice the work."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Targets, run_sweep

ADDITIONS = {"old": 100_000, "new": 200_000}


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        backends = []
        for version, additions in ADDITIONS.items():
            package = Path(folder, version, "library")
            package.mkdir(parents=True)
            (package / "__init__.py").write_text(f"def work(): sum(range({additions}))")
            caller = package.with_name("main.py")
            caller.write_text("import library\ndef run(): library.work()")
            backends.append(f"+backends.{version}={{runner:python,function:'{caller}:run'}}")
        [row] = run_sweep(*backends, "plan.precision=0.02", "plan.budget_s=30")["comparisons"]
    targets, (low, high) = Targets(), (1 / row["high"], 1 / row["low"])
    measured = f"{1 / row['speedup']:.2f}× as long ({low:.2f} to {high:.2f}), {row['verdict']}"
    targets.check(measured, "2× inside, slower", low <= 2 <= high and row["verdict"] == "slower")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
