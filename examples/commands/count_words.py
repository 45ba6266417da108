"""A program that times itself, stage by stage, as a CUDA or Metal benchmark would."""

import json
import sys
import time
from collections import Counter


def count_in_a_loop(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def main(method: str, length: int) -> None:
    count = {"loop": count_in_a_loop, "counter": Counter}[method]
    text = " ".join(str(number * number % 1009) for number in range(length))
    stages: dict[str, list[float]] = {"split": [], "count": []}
    for _ in range(5):
        start = time.perf_counter()
        words = text.split()
        middle = time.perf_counter()
        count(words)
        stages["count"].append(time.perf_counter() - middle)
        stages["split"].append(middle - start)
    samples = [sum(parts) for parts in zip(*stages.values(), strict=True)]
    print(json.dumps({"samples": samples, "stages": stages}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
