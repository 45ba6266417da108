"""What is sent, and the numbers that come of replies whose times are known."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
from scipy.stats import kstest

from orchestrator.errors import UsageError
from orchestrator.runners.llama.build import Build
from orchestrator.runners.server.arguments import parse_server_help, server_command
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.checks import doubts
from orchestrator.runners.server.client import Exchange
from orchestrator.runners.server.llama_settings import LlamaServerBackend
from orchestrator.runners.server.prompt_file import read_prompts
from orchestrator.runners.server.readings import series_of, span_s, token_count
from orchestrator.runners.server.replies import replies_of
from orchestrator.runners.server.settings import RequestSettings
from orchestrator.runners.server.waves import Traffic
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import validate

PROMPTS = ["What is 2 + 2?", "Écris un poème"]


def test_the_metrics_of_a_stream_that_is_cut_anywhere():
    def line(**event):
        return f"data: {json.dumps(event)}\n\n".encode()

    token = line(choices=[{"delta": {"content": "x"}}])
    timings = {"predicted_n": 101, "predicted_ms": 2000, "prompt_n": 6, "prompt_ms": 300}
    moments = [10.5 + 0.01 * number + (number > 98) * 0.5 + (number > 99) for number in range(101)]
    pieces = [(10.1, line(choices=[{"delta": {"role": "assistant", "content": ""}}]))]
    pieces += [part for at in moments for part in ((at - 0.005, token[:9]), (at, token[9:]))]
    pieces.append((13.0, line(choices=[{"delta": {}, "finish_reason": "length"}])))
    usage = {"completion_tokens": 101, "prompt_tokens": 8}
    drafts = {"draft_n": 8, "draft_n_accepted": 2}
    pieces.append((14.0, line(choices=[], usage=usage, timings=timings | drafts)))
    replies = replies_of([Exchange(b"", 10.0, 200, pieces, is_over=True)], 1)
    traffic = Traffic(Load(n_prompt=8, n_gen=101), 1, "")
    series = series_of(replies, traffic, shows_cache=True)
    assert (token_count(replies, traffic), span_s(replies)) == (101, 3.0)
    assert sorted(series.pop("itl_seconds")) == 98 * [0.01] + [0.51, 1.01]
    assert series == {
        "ttft_seconds": [0.5],
        "itl_p99_seconds": [0.51],
        "tpot_seconds": [0.025],
        "server_tokens_per_sec": [50.0],
        "server_prompt_tokens_per_sec": [20.0],
        "draft_accepted_pct": [25.0],
        "prompt_cached_pct": [25.0],
    }


def test_arrivals_are_poisson_and_follow_the_seed():
    traffic = Traffic(Load(n_gen=1, rate=4.0, requests=2000), 1, "")
    wave = traffic.wave("seed")
    gaps = [after - before for before, after in pairwise(wave.starts)]
    assert kstest(gaps, "expon", args=(0, 0.25)).pvalue > 0.01
    assert traffic.wave("seed") == wave != traffic.wave("other")


@pytest.mark.parametrize(("sent", "is_late"), [(10.1, False), (11.0, True)])
def test_a_request_that_went_out_late_gets_a_note(sent, is_late):
    pieces = [(12.0, b'data: {"choices": [{"text": "x", "finish_reason": "length"}]}\n')]
    replies = replies_of([Exchange(b"", sent, 200, pieces, is_over=True, due=10.0)], 1)
    found = doubts(replies, Traffic(Load(n_gen=1, rate=4.0), 1, ""), RequestSettings())
    assert ("late_requests" in found) == is_late


def test_only_the_depth_is_shared_among_prompts():
    traffic = Traffic(Load(n_prompt=10, n_depth=50, requests=20), overhead=3, prefix_seed="")
    prompts = [prompt.split() for seed in "ab" for prompt in traffic.wave(seed).prompts]
    assert {len(words) for words in prompts} == {57}
    assert [len({tuple(words[:end]) for words in prompts}) for end in (47, 53)] == [1, 40]


def test_settings_are_spelt_for_builds_after_9222():
    flags = parse_server_help(
        "-lm,   --load-mode MODE                 how\n"
        "--spec-type none,draft-simple\n"
        "--spec-draft-n-max N                    most\n"
        "--draft, --draft-max N                  the argument has been removed. use another\n"
    )
    backend = LlamaServerBackend(runner="llama_server", mmap="off", draft_model="d", draft_max=3)
    words = server_command(backend, Build(flags, {}), "m", Load(n_gen=300, concurrency=2), "d.gguf")
    assert "--draft-max" not in flags
    assert " ".join(words) == (
        "llama-server -m m -c 1024 -np 2 --load-mode none --model-draft d.gguf "
        "--spec-type draft-simple --spec-draft-n-max 3"
    )


def prompts_in(name, data):
    Path(name).write_bytes(data)
    return read_prompts(name, Origin(launch_dir=Path.cwd()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.txt", " \r\n\r\n".join(PROMPTS)),
        ("p.JSON", json.dumps(PROMPTS, indent=1)),
        ("p.txt", "".join(json.dumps({"Prompt": each, "id": 1}) + "\r\n\n" for each in PROMPTS)),
    ],
)
def test_prompts_read_alike_however_they_were_saved(name, text, encoding):
    assert prompts_in(name, text.encode(encoding)) == PROMPTS


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("p.txt", b" \n", "has no prompt"),
        ("p.txt", "poème".encode("latin-1"), "not plain text in UTF-8"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": ', "line 2"),
        ("p.jsonl", b'{"prompt": "a"}\n{"question": "b"}', "entry 2"),
        pytest.param("p.txt", b"a\r\n" * 1_000_001, "limit of 1,000,000 lines", id="lines"),
        ("p.csv", b"id,prompt\n1,a", "is a table"),
    ],
)
def test_a_bad_file_of_prompts_is_refused(name, data, expected):
    with pytest.raises(UsageError, match=expected):
        prompts_in(name, data)


def test_too_large_a_file_of_prompts_is_refused_unread():
    with Path("p.txt").open("wb") as file:
        file.truncate(2**26 + 1)
    with pytest.raises(UsageError, match="limit of 64 MiB"):
        read_prompts("p.txt", Origin(launch_dir=Path.cwd()))


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        ({"concurrency": 513}, "512"),
        ({"requests": 10_001}, "10,?000"),
        ({"requests": 10_000, "n_prompt": 8192}, "67,108,864 tokens"),
    ],
)
def test_too_large_a_load_is_refused(load, expected):
    with pytest.raises(UsageError, match=expected):
        validate(Load, {"n_gen": 1} | load, "shapes.large")
