"""From the replies of a job's waves to its metrics."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from orchestrator.runners.server import metrics
from orchestrator.runners.server.replies import Reply
from orchestrator.runners.server.waves import Traffic
from orchestrator.stats.tails import p99

_DECIMALS = 7


def span(replies: Sequence[Reply]) -> tuple[float, float]:
    return min(reply.sent for reply in replies), max(reply.ended for reply in replies)


def span_s(replies: Sequence[Reply]) -> float:
    start, end = span(replies)
    return end - start


def token_count(replies: Sequence[Reply], traffic: Traffic) -> int:
    """Those generated. A test that only has a prompt counts that, as llama-bench does."""
    if traffic.load.n_gen:
        return sum(reply.generated for reply in replies)
    return traffic.load.n_prompt * len(replies)


def series_of(
    replies: Sequence[Reply], traffic: Traffic, shows_cache: bool
) -> dict[str, list[float]]:
    waits = [reply.first - reply.sent for reply in replies]
    gaps = [after - before for reply in replies for before, after in pairwise(reply.arrivals)]
    longer = [reply for reply in replies if reply.generated > 1]
    found = {
        metrics.TTFT.name: waits,
        metrics.TTFT_P99.name: [tail] if (tail := p99(waits)) is not None else [],
        metrics.ITL.name: gaps,
        metrics.ITL_P99.name: [tail] if (tail := p99(gaps)) is not None else [],
        metrics.TPOT.name: [(each.ended - each.first) / (each.generated - 1) for each in longer],
    }
    has_prompt = traffic.load.n_prompt or traffic.own_prompts
    for name, part, whole in _by_the_server(replies, bool(has_prompt), shows_cache):
        found[name] = [part / whole] if whole > 0 else []
    return {name: [round(v, _DECIMALS) for v in values] for name, values in found.items() if values}


def _by_the_server(
    replies: Sequence[Reply], has_prompt: bool, shows_cache: bool
) -> Iterator[tuple[str, float, float]]:
    """Ratios. Its rates are those of one request, however many run at once."""

    def total(key: str) -> float:
        return sum(reply.timings.get(key) or 0 for reply in replies)

    # Its clock starts at the first token. Builds differ in whether their own rate allows for that.
    if (steps := total("predicted_n") - len(replies)) > 0:
        yield metrics.SERVER_RATE.name, 1000 * steps, total("predicted_ms")
    if has_prompt:
        yield metrics.SERVER_PROMPT_RATE.name, 1000 * total("prompt_n"), total("prompt_ms")
    yield metrics.ACCEPTED.name, 100 * total("draft_n_accepted"), total("draft_n")
    if shows_cache and all(reply.cached is not None for reply in replies):
        cached = sum(reply.cached or 0 for reply in replies)
        yield metrics.CACHED.name, 100 * cached, sum(reply.prompt_tokens or 0 for reply in replies)
