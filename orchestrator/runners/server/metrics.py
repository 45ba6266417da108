"""What is measured of a server."""

from orchestrator.spec.metrics import TOKENS_PER_SEC, Metric


def _latency(name: str) -> Metric:
    return Metric(name=name, unit="s", better="lower", resolution=1e-6)


TTFT, TTFT_P99 = _latency("ttft_seconds"), _latency("ttft_p99_seconds")
ITL, ITL_P99 = _latency("itl_seconds"), _latency("itl_p99_seconds")
TPOT = _latency("tpot_seconds")
SERVER_RATE = Metric(name="server_tokens_per_sec", unit="t/s", better="higher")
SERVER_PROMPT_RATE = Metric(name="server_prompt_tokens_per_sec", unit="t/s", better="higher")
ACCEPTED = Metric(name="draft_accepted_pct", unit="%", better="higher", resolution=0.01)
CACHED = Metric(name="prompt_cached_pct", unit="%", better="higher", resolution=0.01)

OF_REQUESTS: tuple[Metric, ...] = (
    TOKENS_PER_SEC,
    TTFT,
    TTFT_P99,
    ITL,
    ITL_P99,
    TPOT,
    SERVER_RATE,
    SERVER_PROMPT_RATE,
    ACCEPTED,
    CACHED,
)
