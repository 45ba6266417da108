"""`bisect` beside `git bisect run` with hyperfine and a threshold, next to a noisy neighbour.

`python -m benchmarks.bisect_trial N` runs N trials with a slowdown and N without, in place of 20.
Each trial has a repository of its own, so nothing is in the cache and all building is timed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets
from benchmarks.neighbour import neighbour

TRIALS = 20
COMMITS = 64
WORK = 5_000_000
SLOWDOWN = 1.05
BUILD = "cc -O2 -o bench bench.c"
PROGRAM = """#include <stdio.h>
int main(void) {
    unsigned long long state = %d;
    for (long i = 0; i < %d; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    printf("%%llu\\n", state)%s
}
"""
# Halfway to a slowdown whose size it is told. Its runs take about as long in all as `bisect`.
THRESHOLD = (1 + SLOWDOWN) / 2
HYPERFINE = "hyperfine -N --warmup 3 --runs 120 --export-csv times.csv ./bench >/dev/null 2>&1"
MEDIAN = f"{BUILD} 2>/dev/null || exit 125; {HYPERFINE}; tail -1 times.csv | cut -d, -f4"


def make_repository(path: Path, culprit: int | None, broken: list[int], seed: int) -> list[str]:
    """The hashes of the good commit and the 64 after it. No two build the same program."""
    stream = []
    for number in range(COMMITS + 1):
        work = WORK * SLOWDOWN if culprit and number >= culprit else WORK
        source = PROGRAM % (1000 * seed + number + 1, work, "" if number in broken else ";")
        message = f"Change {number}"
        stream += ["commit refs/heads/main", f"committer - <> {1_700_000_000 + number} +0000"]
        stream += [f"data {len(message)}", message, "M 644 inline bench.c"]
        stream += [f"data {len(source)}", source]
    path.mkdir()
    git(path, "init", "-q", "-b", "main")
    git(path, "fast-import", "--quiet", given="\n".join(stream))
    git(path, "reset", "-q", "--hard")
    return git(path, "rev-list", "--reverse", "main").split()


def git(path: Path, *words: str, given: str = "", check: bool = True) -> str:
    options = {"cwd": path, "input": given, "check": check}
    return str(subprocess.run(["git", *words], capture_output=True, text=True, **options).stdout)


def ours(path: Path, commits: list[str]) -> list[list[str]]:
    """What it names: each a commit or a range."""
    words = ["bisect", commits[0], commits[-1], "--build", BUILD, "./bench", "--format=json"]
    env = os.environ | {"XDG_CACHE_HOME": str(path.with_suffix(".cache"))}
    command = [*ORCHESTRATOR, *words, "--wait", "tracking.enabled=false"]
    done = subprocess.run(command, cwd=path, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [change["culprits"] for change in json.loads(done.stdout)["bisection"]["changes"]]


def theirs(path: Path, commits: list[str]) -> list[list[str]]:
    """It too looks at the ends first, or it could never name none."""

    def seconds_at(commit: str) -> float:
        git(path, "checkout", "-q", commit)
        return float(subprocess.check_output(MEDIAN, shell=True, cwd=path))

    limit = THRESHOLD * seconds_at(commits[0])
    if seconds_at(commits[-1]) <= limit:
        return []
    git(path, "bisect", "start", commits[-1], commits[0])
    script = f'seconds=$({MEDIAN}) || exit; awk "BEGIN {{ exit ($seconds > {limit}) }}"'
    git(path, "bisect", "run", "sh", "-c", script, check=False)
    goods = git(path, "for-each-ref", "--format=^%(refname)", "refs/bisect/good-*").split()
    return [git(path, "rev-list", "refs/bisect/bad", *goods).split()]


def judged(named: list[list[str]], culprit: str | None) -> str:
    if any(culprit not in commits for commits in named):
        return "wrong"
    return "none" if not named else "right" if named == [[culprit]] else "range"


def trials(count: int, has_slowdown: bool) -> tuple[Counter[str], float]:
    """Prints how each tool did, and returns orchestrator's answers and its median seconds."""
    tools = {"orchestrator": ours, "git bisect": theirs}
    answers: dict[str, list[tuple[str, float]]] = {name: [] for name in tools}
    title = "5% slowdown" if has_slowdown else "no slowdown"
    for number in range(count):
        rng = random.Random(seed := 2 * number + has_slowdown)
        culprit = rng.randint(1, COMMITS) if has_slowdown else None
        # Were the culprit or its parent broken, no method could name it.
        others = [n for n in range(1, COMMITS) if culprit not in (n, n + 1)]
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "repository")
            commits = make_repository(path, culprit, rng.sample(others, 2), seed)
            for name, tool in tools.items():
                start = time.monotonic()
                answer = judged(tool(path, commits), commits[culprit] if culprit else None)
                answers[name].append((answer, time.monotonic() - start))
        latest = (f"{own[-1][0]} in {own[-1][1]:.1f} s" for own in answers.values())
        print(f"{title} {number + 1}/{count}: {', '.join(latest)}", file=sys.stderr)
    print(title)
    summaries = {}
    for name, own in answers.items():
        words, seconds = zip(*own, strict=True)
        summaries[name] = Counter(words), median(seconds)
        times = f"median {median(seconds):.1f} s, at most {max(seconds):.1f} s"
        print(f"  {name:13} {dict(Counter(words))}; {times}")
    return summaries["orchestrator"]


def main(count: int) -> int:
    targets = Targets()
    with neighbour():
        found, seconds = trials(count, has_slowdown=True)
        right, wrong = found["right"], found["wrong"]
        targets.check(f"the right commit in {right} of {count}", "95%", right >= 0.95 * count)
        targets.check(f"a wrong one in {wrong}", "at most 5%", wrong <= 0.05 * count)
        targets.check(f"a median of {seconds:.1f} s", "under 180 s", seconds < 180)
        none = trials(count, has_slowdown=False)[0]["none"]
        targets.check(f"without a slowdown, none in {none} of {count}", "95%", none >= 0.95 * count)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else TRIALS))
