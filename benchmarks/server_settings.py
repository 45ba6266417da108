"""Two settings of llama-server in a minute, our clock against its own, and what the client costs.

Takes about 2 minutes, and 60 s more if llama-bench is needed as the yardstick. An argument
replaces the minute. Needs the builds of docs/development.md in $LLAMA_BUILDS.
"""

import math
import os
import sys
from typing import Any

from benchmarks.harness import Targets, run_sweep

SETTINGS = "+vary.flash_attn=[off,on]"
STREAMS = 32


def serve(shape: str, *overrides: str) -> dict[str, Any]:
    binary = f"backends.llama_server.binary='{os.environ['LLAMA_BUILDS']}/9222/bin/llama-server'"
    return run_sweep("+sweep=serve", binary, "shapes=[]", f"+shapes.load={shape}", *overrides)


def width_of(result: dict[str, Any]) -> float:
    [row] = result["comparisons"]
    width = math.sqrt(row["high"] / row["low"]) - 1 if row["low"] else math.inf
    print(f"  {row['speedup']:.3f}× ±{width:.1%} after {row['blocks']} blocks", flush=True)
    return width


def check_width(targets: Targets, seconds: str) -> None:
    plan = [SETTINGS, f"plan.budget_s={seconds}", "plan.precision=0.001"]
    width = width_of(serve("{n_gen:4}", *plan))
    measured, is_met = f"two settings to ±{width:.1%} in {seconds} s", width <= 0.05
    if not is_met:
        binary = f"backends.llama.binary='{os.environ['LLAMA_BUILDS']}/9222/bin/llama-bench'"
        test = ["shapes=[]", "+shapes.load={n_gen:4}", "plan.tests_per_process=one"]
        theirs = width_of(run_sweep("+sweep=llama", binary, *test, *plan))
        measured += f", and to ±{theirs:.1%} with a llama-bench process per job"
        is_met = 2 * width <= theirs
    targets.check(measured, "±5%, or twice as tight as llama-bench", is_met)


def main(seconds: str = "60") -> int:
    targets = Targets()
    check_width(targets, seconds)
    # One job, so that both figures are of the same requests.
    one_job = ["plan=random", "plan.max_blocks=1"]
    [row] = serve("{n_gen:128}", *one_job)["measurements"]
    ours, own = row["value"], row["server_tokens_per_sec"]
    measured = f"{ours:.1f} t/s against the server's own {own:.1f}: {ours / own - 1:+.1%}"
    targets.check(measured, "within 3%", abs(ours / own - 1) <= 0.03)
    [row] = serve(f"{{n_gen:16,concurrency:{STREAMS}}}", *one_job)["measurements"]
    share, rate = row["client_cpu_pct"], row["value"]
    measured = f"the client takes {share:.1f}% of a core at {STREAMS} streams and {rate:.0f} t/s"
    targets.check(measured, "under 5%", share < 5)
    # Its share grows with the rate, so a model that is as fast as a GPU's shows the limit.
    fast = f"{{n_gen:128,concurrency:{STREAMS}}}"
    [row] = serve(fast, "models=tiny", "threads=1", *one_job)["measurements"]
    share, rate = row["client_cpu_pct"], row["value"]
    print(f"  and {share:.1f}% at {rate:,.0f} t/s, which is {1e4 * share / rate:.0f} µs a token")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
