"""A trained model in two quantisations: speed, memory and divergence, on llama-bench and a server.

About 2 minutes. Needs $LLAMA_BUILDS, and in $REAL_MODELS the three files of SmolLM2-135M-Instruct
that docs/quantisations.md makes. An argument scales its time.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import Targets, run_sweep

TEXT = Path(__file__).parents[1] / "docs" / "method.md"
BENCH_S, SERVER_S, CHUNKS = 50, 30, 8


def compare(sweep: str, tests: list[str], seconds: float, chunks: int) -> dict[str, Any]:
    f16, q8, q4 = (
        Path(os.environ["REAL_MODELS"], f"SmolLM2-135M-Instruct-{name}.gguf").resolve()
        for name in ("F16", "Q8_0", "Q4_0")
    )
    models = [f"+vary.model=['{q8}','{q4}']", f"quality.reference='{f16}'"]
    quality = [f"quality.text='{TEXT}'", "quality.context=256", f"quality.chunks={chunks}"]
    return run_sweep(sweep, "shapes=[]", *tests, *models, *quality, f"plan.budget_s={seconds}")


def judge(program: str, result: dict[str, Any], targets: Targets) -> None:
    for row in result["comparisons"]:
        bounds = f"{row['low']:.2f}–{row['high']:.2f}" if row["low"] else "no interval"
        print(f"{program}, {row['case']['test']}: Q4_0 is {row['speedup']:.2f}× Q8_0 ({bounds})")
    verdicts = [row["verdict"] for row in result["comparisons"]]
    targets.check(
        f"{program}: verdicts {', '.join(verdicts)}",
        "one decided",
        bool({"faster", "slower", "same"} & set(verdicts)),
    )
    q8, q4 = result["measurements"][:2]
    for name, unit, factor, is_lower in [
        ("peak_memory_bytes", " MiB", 2**-20, True),
        ("buffer_bytes", " MiB", 2**-20, True),
        ("kl_divergence", "", 1, False),
    ]:
        larger, smaller = (f"{row[name] * factor:.3g}{unit}" for row in (q8, q4))
        targets.check(
            f"{program}: {name} of Q8_0 {larger}, of Q4_0 {smaller}",
            f"Q4_0's is {'lower' if is_lower else 'higher'}",
            0 < q4[name] < q8[name] if is_lower else 0 < q8[name] < q4[name],
        )


def main(scale: float) -> int:
    os.environ["PATH"] = f"{os.environ['LLAMA_BUILDS']}/9222/bin:{os.environ['PATH']}"
    targets, chunks = Targets(), max(round(CHUNKS * scale), 1)
    with tempfile.TemporaryDirectory() as cache:  # or the divergences would be an earlier run's
        os.environ["XDG_CACHE_HOME"] = cache
        tests = ["+shapes.pp={n_prompt:32}", "+shapes.tg={n_gen:4}", "plan=random"]
        judge("llama-bench", compare("+sweep=llama", tests, BENCH_S * scale, chunks), targets)
        tests = ["+shapes.chat={n_prompt:1,n_gen:6}"]
        judge("llama-server", compare("+sweep=serve", tests, SERVER_S * scale, chunks), targets)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 1))
