"""From the stamped pieces of a stream to a reply, or to the way in which the request failed."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.server.client import Exchange
from orchestrator.vocabulary import Status, counted

_LONGEST_MESSAGE = 300
_BUSY = (408, 429, 503)
_NO_ROOM = re.compile(
    r"context[ _](?:size|length|window|shift)|exceed_context|max_model_len|maximum model length"
    r"|(?:prompt|input) is too (?:long|large)",
    re.IGNORECASE,
)
_ADVICE = {
    401: "Check `api_key`",
    403: "Check `api_key`",
    404: "Check `url` and `model`, or try `chat: true`",
}
_TEXTS = ("content", "reasoning_content", "reasoning")


@dataclass
class Reply:
    sent: float
    arrivals: list[float] = field(default_factory=list)
    """Of the events that brought text."""
    ended: float = 0.0
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, Any] = field(default_factory=dict)
    """llama-server's own."""
    asked: int = 0
    """Its `max_tokens`."""
    late_s: float = 0.0
    """From when it was due to when it was sent."""

    @property
    def first(self) -> float:
        return self.arrivals[0] if self.arrivals else self.ended

    @property
    def generated(self) -> int:
        """An event can hold several tokens, so their number is the last resort."""
        at_least = self.asked if self.finish_reason == "length" else 0
        return int(self.usage.get("completion_tokens") or max(len(self.arrivals), at_least))

    @property
    def prompt_tokens(self) -> int | None:
        return self.usage.get("prompt_tokens") or None

    @property
    def cached(self) -> int | None:
        """Of the prompt's tokens. None if the server does not say."""
        if self.prompt_tokens and "prompt_n" in self.timings:
            return int(self.prompt_tokens - self.timings["prompt_n"])
        details: dict[str, int] = self.usage.get("prompt_tokens_details") or {}
        return details.get("cached_tokens")


def failed(status: Status, cause: str, *, permanent: bool = False) -> JobFailedError:
    return JobFailedError(Outcome(status, cause, permanent=permanent))


def replies_of(exchanges: Sequence[Exchange], timeout_s: float) -> list[Reply]:
    """Raises JobFailedError."""
    replies = [_reply(exchange) for exchange in exchanges if exchange.is_over]
    if stalled := [exchange for exchange in exchanges if exchange.timed_out]:
        events = sum(1 for _ in _events(stalled[0]))
        raise failed(
            "timeout",
            f"{len(stalled)} of {counted(len(exchanges), 'request')} had not ended after "
            f"{timeout_s:g} s, and the first had got {counted(events, 'event')}. If the server is "
            "only slow, raise plan.timeout_s",
        )
    return replies


def check_accepted(exchange: Exchange) -> None:
    """Raises JobFailedError unless the server answered with 200."""
    status = exchange.status
    if status is None:
        raise failed("incomplete" if exchange.sent else "refused", f"no answer: {exchange.error}")
    if status == 200:
        return
    message = _message(exchange.text)
    cause = ". ".join(
        filter(None, [f"HTTP {status}: {message or 'no message'}", _ADVICE.get(status)])
    )
    if _NO_ROOM.search(message):
        raise failed("out_of_context", cause, permanent=True)
    if status >= 500 and status not in _BUSY:
        raise failed("runtime_error", cause)
    raise failed("refused", cause, permanent=status not in _BUSY)


def _reply(exchange: Exchange) -> Reply:
    check_accepted(exchange)
    reply, has_events = Reply(exchange.sent, late_s=exchange.late_s), False
    for moment, name, data in _events(exchange):
        has_events = True
        try:
            _add(reply, moment, name, data)
        except (ValueError, TypeError, AttributeError, LookupError):
            cause = f"an event is not in the form of OpenAI's: {_message(data)}"
            raise failed("runtime_error", cause) from None
    if not (has_events or exchange.error) and exchange.text.lstrip().startswith(("{", "<")):
        cause = f"it does not stream its replies: {_message(exchange.text)}"
        raise failed("unsupported", cause, permanent=True)
    if exchange.error or reply.finish_reason is None:
        reason = f": {exchange.error}" if exchange.error else ""
        tokens = counted(len(reply.arrivals), "token")
        raise failed("incomplete", f"a reply broke off after {tokens}{reason}")
    return reply


def _add(reply: Reply, moment: float, name: str, data: str) -> None:
    if data == "[DONE]":
        return
    event = json.loads(data)
    if name == "error" or event.get("error") or event.get("object") == "error":
        message = _message(data)
        status: Status = "out_of_context" if _NO_ROOM.search(message) else "runtime_error"
        raise failed(status, f"in mid-reply: {message}")
    for choice in event.get("choices") or ():
        if choice.get("text") or any(map((choice.get("delta") or {}).get, _TEXTS)):
            reply.arrivals.append(moment)
        if choice.get("finish_reason") and reply.finish_reason is None:
            reply.finish_reason, reply.ended = choice["finish_reason"], moment
    reply.usage |= event.get("usage") or {}
    reply.timings |= event.get("timings") or {}


def _events(exchange: Exchange) -> Iterator[tuple[float, str, str]]:
    """When each line was whole, its field and its value. Old llama-servers have a field `error`."""
    line = bytearray()
    for moment, piece in exchange.pieces:
        *ends, rest = piece.split(b"\n")
        for end in ends:
            name, _, value = (line + end).decode(errors="replace").partition(":")
            line.clear()
            if name in ("data", "error") and value.strip():
                yield moment, name, value.strip()
        line += rest


def _message(text: str) -> str:
    found: Any = text
    with suppress(ValueError):
        found = json.loads(text)
    for key in ("error", "message", "detail"):
        found = found.get(key, found) if isinstance(found, dict) else found
    return " ".join(str(found).split())[:_LONGEST_MESSAGE].rstrip(".")
