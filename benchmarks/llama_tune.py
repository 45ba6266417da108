"""`tune` ends within 3 minutes, and the command that it prints starts and serves.

Needs the builds of docs/development.md in $LLAMA_BUILDS. An argument sets the budget in seconds.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.harness import ORCHESTRATOR, Targets
from orchestrator.runners.server.process import LOOPBACK, free_port

TOKENS = 8


def tokens_served(command: list[str]) -> int:
    """By a server that is started with these words, and a port."""
    port, body = free_port(), {"prompt": "Hello", "n_predict": TOKENS, "ignore_eos": True}
    request = Request(f"http://{LOOPBACK}:{port}/completion", json.dumps(body).encode())
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", str(port)], **quiet) as server:
        try:
            deadline = time.monotonic() + 60
            while server.poll() is None and time.monotonic() < deadline:
                try:
                    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
                        return int(json.load(reply)["tokens_predicted"])
                except OSError:  # it is still loading
                    time.sleep(0.05)
            return 0
        finally:
            server.kill()


def main(budget_s: int = 160) -> int:
    builds = [f"--binary={os.environ['LLAMA_BUILDS']}/{number}" for number in (9222, 5649)]
    with tempfile.TemporaryDirectory() as folder:
        words = ["tune", "smollm2_135m", *builds, "--for=pp64+tg16", f"--budget={budget_s}"]
        words += [f"hydra.run.dir={folder}/run", f"tracking.uri=sqlite:///{folder}/mlflow.db"]
        start = time.monotonic()
        out = subprocess.check_output([*ORCHESTRATOR, *words], text=True)
        seconds = time.monotonic() - start
        tuning = json.loads(Path(folder, "run", "result.json").read_text())["tuning"]
    print(out)
    printed = shlex.split(out.splitlines()[-1])
    targets = Targets()
    targets.check(f"{seconds:.0f} s, with its reports and MLflow", "180 s", seconds <= 180)
    gain = "{speedup:.2f}× ({low:.2f}–{high:.2f})".format(**tuning) if tuning["low"] else "unknown"
    targets.check(f"its leader's gain is {gain}", "an interval", tuning["low"] is not None)
    served = tokens_served(printed)
    is_met = served == TOKENS and printed == tuning["command"]
    targets.check(f"its command served {served} tokens", f"{TOKENS} tokens", is_met)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
