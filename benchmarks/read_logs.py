"""The time that `report` takes over 5,000 logs of llama-bench, and over one."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ORCHESTRATOR, Targets

_MODELS, _BACKENDS = 500, 10
_BANNER = """ggml_cuda_init: GGML_CUDA_FORCE_MMQ:    no
ggml_cuda_init: GGML_CUDA_FORCE_CUBLAS: no
ggml_cuda_init: found 1 ROCm devices:
  Device 0: Some GPU, gfx1151 (0x1151), VMM: no, Wave Size: 32
| model                          |       size |     params | backend    | ngl | mmap |            test |                  t/s |
| ------------------------------ | ---------: | ---------: | ---------- | --: | ---: | --------------: | -------------------: |
"""  # noqa: E501
_ROW = "| made-up 8B Q4_K - Medium       |   4.58 GiB |     8.03 B | ROCm       |  99 |    0 | {:>15} | {:>13.2f} ± 0.31 |\n"  # noqa: E501


def _write_logs(folder: Path) -> int:
    """Shaped like real ones: a banner and two rows, or one time in five a hang. Counts the rows."""
    draw = random.Random(1)
    rows = 0
    for model in range(_MODELS):
        for backend in range(_BACKENDS):
            if draw.random() < 0.2:
                body = f"HW Exception by GPU node-1 (Agent handle: {model:#x}) reason :GPU Hang\n"
                rows += 1
            else:
                body = _ROW.format("pp512", draw.uniform(50, 900))
                body += _ROW.format("tg128", draw.uniform(5, 90)) + "\nbuild: 0abc123 (7000)\n"
                rows += 2
            (folder / f"model-{model}__backend{backend}.log").write_text(_BANNER + body)
    return rows


def _report(*arguments: str) -> tuple[float, str]:
    start = time.monotonic()
    command = [*ORCHESTRATOR, "report", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.monotonic() - start, done.stdout


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        written = _write_logs(Path(folder))
        for options in ("--format=json", "--format=table", "--matrix", "--format=html"):
            seconds, output = _report(folder, options)
            targets.check(f"5,000 logs, {options}: {seconds:.1f} s", "under 10 s", seconds < 10)
            if options == "--format=json":
                rows = len(json.loads(output)["measurements"])
                targets.check(f"{rows:,} rows read", f"{written:,}", rows == written)
        seconds, _ = _report(f"{folder}/model-0__backend1.log")
        targets.check(f"one log: {seconds:.2f} s", "under 1 s", seconds < 1)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
