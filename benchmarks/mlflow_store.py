"""What MLflow costs: a large sweep on a healthy store, and a small one on stores that fail."""

import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from benchmarks.harness import ORCHESTRATOR, Targets
from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import read_stored
from orchestrator.reports.formats import write_reports
from orchestrator.runners.outcome import Outcome
from orchestrator.system.state import system_state
from orchestrator.tracking import tracker
from tests.support import scripted_run

CHILD_RUNS = 1000
ARMS = ("a", "b", "c", "d")


def sweep(path: Path, cases: int) -> Source:
    """Six blocks, so 60 samples and 24 warm-up samples in each child run."""
    noise = random.Random(0)

    def script(case: object, arm: str) -> Outcome:
        samples = [noise.uniform(1e-3, 1.1e-3) for _ in range(7)]
        return Outcome(warmup=samples[:2], samples=samples[2:], facts={"flops": 1e7, "bytes": 1e7})

    shapes = [{"m": 1, "n": 4096, "k": 32 * (number + 1)} for number in range(cases)]
    plan = {"min_blocks": 6, "max_blocks": 6}
    [run] = scripted_run(script, path, arms=ARMS, cases=shapes, plan=plan).runs
    # This machine's real state, since every child run holds it as params.
    manifest = run.manifest.model_copy(update={"system": system_state(Path.cwd())})
    run.directory.write("manifest.json", manifest.model_dump_json())
    source = read_stored(path)
    write_reports(source, "config")
    return source


def time_sync(source: Source, uri: str) -> tuple[float, str]:
    started = time.monotonic()
    command = [*ORCHESTRATOR, "sync", str(source.path), "--uri", uri]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.monotonic() - started, done.stdout.rpartition(": ")[2].strip()


@contextmanager
def dead_server(_: Path) -> Iterator[str]:
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


@contextmanager
def silent_server(_: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


class _Slow(BaseHTTPRequestHandler):
    """Agrees to everything, after half a second."""

    def do_GET(self) -> None:
        time.sleep(0.5)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"run": {"info": {"run_id": "0"}}}')

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def slow_server(_: Path) -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _Slow) as server:
        server.handle_error = lambda *_: None  # the writer is killed in mid-request
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def locked_database(database: Path) -> Iterator[str]:
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield f"sqlite:///{database}"


def time_failure(source: Source, uri: str) -> tuple[float, bool]:
    """The worst case: an update fails, and then the last write."""
    tracker.FIRST_UPDATE_S = 0
    tracking = tracker.Tracker(uri, "orchestrator", lambda warning: None)
    started = time.monotonic()
    tracking.update(lambda: source)
    written = tracking.finish(source)
    return time.monotonic() - started, written


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        database = folder / "mlflow.db"
        large = sweep(folder / "large", CHILD_RUNS // len(ARMS))
        for change in ("added", "already there"):
            seconds, said = time_sync(large, f"sqlite:///{database}")
            met = said == f"{CHILD_RUNS + 1:,} runs {change}" and seconds < 120
            targets.check(f"sync: {said} in {seconds:.0f} s", "under 120 s", met)

        small = sweep(folder / "small", 12)
        for failing in (dead_server, silent_server, slow_server, locked_database):
            with failing(database) as uri:
                seconds, written = time_failure(small, uri)
            cost = f"a {failing.__name__.replace('_', ' ')} costs a sweep {seconds:.1f} s"
            targets.check(cost, "at most 10 s", seconds <= 10 and not written)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
