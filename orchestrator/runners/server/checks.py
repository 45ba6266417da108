"""Whether the server did the work that it was asked for."""

from collections.abc import Sequence

from orchestrator.runners.server.replies import Reply, failed
from orchestrator.runners.server.settings import RequestSettings
from orchestrator.runners.server.waves import LEAD, Traffic

# Tokenizers may join the first or the last letter to a template's own text.
_MOST_TOKENS_OFF = 2
# Some caches hold whole pages of tokens only.
_CACHE_PAGE = 32
_MOST_LATE_S = 0.5
_CAVEATS = {
    "not_counted": "the server counts no tokens, so no length is checked. A reply that ends at its "
    "limit is taken to have n_gen, and any other one for each event.",
    "late_requests": "some requests went out over half a second late, since the server was slow to "
    "take the connection or the client was held up. TTFT leaves that wait out.",
    "prompt_cache": "each prompt was sent once before it was timed, so its first token shows the "
    "prompt cache and not prefill.",
    "cache_not_shown": "the server does not say what it took from its cache. Each prompt starts "
    "with letters of its own, which no cache of prefixes can match.",
    "depth_not_cached": "the server did not keep the depth's tokens for every request, so the "
    "times include processing them again.",
    "prompt_length": "the server's template alone is as long as n_prompt, so prompts were longer.",
    "short_replies": "replies end where the model ends them, so their lengths differ.",
    "bursts": "tokens arrived several at a time, which makes the median gap between them (ITL) "
    "misleading. Go by TPOT.",
}


def check_lengths(replies: Sequence[Reply], n_gen: int, settings: RequestSettings) -> None:
    """Raises JobFailedError."""
    for reply in replies:
        had = f"a reply had {reply.generated:,} tokens, not {n_gen:,}"
        if reply.generated > n_gen:
            raise failed("unsupported", f"{had}: it ignores max_tokens", permanent=True)
        if reply.finish_reason == "length" and reply.generated < n_gen:
            cause = f"{had}: the context was full, or the server has a lower limit"
            raise failed("out_of_context", cause, permanent=True)
        if reply.finish_reason not in ("length", "stop"):
            raise failed("incomplete", f"{had}, and ended with '{reply.finish_reason}'")
        if reply.finish_reason == "stop" and reply.generated < n_gen and settings.ignore_eos:
            raise failed(
                "incomplete",
                f"{had}. If this server cannot go on past the model's end, set ignore_eos: false",
            )


def check_prompts(replies: Sequence[Reply], traffic: Traffic, settings: RequestSettings) -> None:
    """Raises JobFailedError."""
    wanted = traffic.depth + traffic.fresh
    for reply in replies:
        tokens, cached = reply.prompt_tokens, reply.cached or 0
        if tokens and not traffic.own_prompts and abs(tokens - wanted) > _MOST_TOKENS_OFF:
            had = f"it counted {tokens:,} tokens in a prompt of {wanted:,}"
            if tokens < wanted:
                cause = f"{had}, as when a server cuts a prompt to fit its context"
                raise failed("out_of_context", cause, permanent=True)
            cause = f"{had}: its tokenizer splits letters. Give the shape `prompts` of your own"
            raise failed("unsupported", cause, permanent=True)
        if cached > traffic.depth + LEAD and not settings.cache_prompt:
            raise failed(
                "unsupported",
                f"it took {cached:,} tokens of a new prompt from a cache, which would pass for "
                "fast prefill. Turn its cache off, or measure that with cache_prompt: true",
                permanent=True,
            )


def doubts(replies: Sequence[Reply], traffic: Traffic, settings: RequestSettings) -> dict[str, str]:
    """Caveats, by kind."""
    load = traffic.load
    cached = [reply.cached for reply in replies if reply.cached is not None]
    moments = sum(len(set(reply.arrivals)) for reply in replies)
    tokens = sum(reply.generated for reply in replies)
    applies = {
        "not_counted": not all(reply.usage for reply in replies),
        "late_requests": any(reply.late_s > _MOST_LATE_S for reply in replies),
        "prompt_cache": settings.cache_prompt,
        "cache_not_shown": not (cached or settings.cache_prompt),
        "depth_not_cached": cached and min(cached) < 0.9 * load.n_depth - _CACHE_PAGE,
        "prompt_length": not load.n_depth and 0 < load.n_prompt <= traffic.overhead,
        "short_replies": any(reply.usage and reply.generated < load.n_gen for reply in replies),
        "bursts": moments < tokens / 2 or any(r.timings.get("draft_n_accepted") for r in replies),
    }
    return {kind: text for kind, text in _CAVEATS.items() if applies[kind]}
