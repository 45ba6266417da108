"""One loading of one server: waiting until it is ready, warming it up, and sending it waves."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from orchestrator.runners.server.checks import check_lengths, check_prompts
from orchestrator.runners.server.client import Client, Exchange
from orchestrator.runners.server.hosts import Host
from orchestrator.runners.server.process import ServerProcess
from orchestrator.runners.server.replies import Reply, check_accepted, failed, replies_of
from orchestrator.runners.server.settings import ServerBackend
from orchestrator.runners.server.waves import Traffic, Wave

_SHORTEST_PAUSE_S = 0.05
_PAUSE_SHARE = 0.01
_WARM_UP_TOKENS = 3


class Session:
    """Its methods raise JobFailedError."""

    def __init__(
        self,
        host: Host,
        process: ServerProcess | None,
        settings: ServerBackend,
        traffic: Traffic,
        timeout_s: float,
    ) -> None:
        self._host, self._process, self._settings = host, process, settings
        self.traffic = traffic
        self._timeout_s = timeout_s
        self._client = Client(host.url, host.key)
        self._model = host.model

    def wait_until_ready(self) -> None:
        if self._process or self._model is None:
            listed = self._patiently(
                lambda: self._client.get(self._host.ready_path, self._timeout_s)
            )
            self._model = self._model or _only_model(listed)

    def warm_up(self, seed: str, is_wanted: bool, overhead: int | None) -> None:
        """Also puts the depth into its cache. `overhead` is what an earlier loading has shown."""
        # Other servers can list their models before they are ready, so the probe waits for them.
        if overhead is None or not (is_wanted and self._host.slots):
            overhead = self._probe()
        self.traffic = replace(self.traffic, overhead=overhead)
        wave = self.traffic.wave(seed)
        short = Wave(
            wave.prompts[: wave.concurrency], min(wave.n_gen, _WARM_UP_TOKENS), wave.concurrency
        )
        if self.traffic.load.n_depth:
            for slot in range(self._host.slots or 0):
                self._send(Wave(short.prompts[:1], 1, 1), {"id_slot": slot})
        if is_wanted or self.traffic.load.n_depth:
            self._send(short)

    def measure(self, seed: str) -> list[Reply]:
        wave = self.traffic.wave(seed)
        if self._settings.cache_prompt:
            self._send(Wave(wave.prompts, 1, wave.concurrency))
        replies = [replace(reply, asked=wave.n_gen) for reply in self._send(wave)]
        check_prompts(replies, self.traffic, self._settings)
        check_lengths(replies, wave.n_gen, self._settings)
        return replies

    def _probe(self) -> int:
        """How many tokens the server adds to a prompt."""
        probe = Wave(["a"], 1, 1)
        [reply] = replies_of([self._patiently(lambda: self._post(probe)[0])], self._timeout_s)
        return reply.prompt_tokens - 1 if reply.prompt_tokens else 1

    def _send(self, wave: Wave, more: Mapping[str, object] | None = None) -> list[Reply]:
        return replies_of(self._post(wave, more), self._timeout_s)

    def _post(self, wave: Wave, more: Mapping[str, object] | None = None) -> list[Exchange]:
        settings = self._settings
        shared: dict[str, object] = {
            "model": self._model,
            "max_tokens": wave.n_gen,
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
            "ignore_eos": settings.ignore_eos or None,
        }
        if self._host.can_skip_cache:
            shared["cache_prompt"] = settings.cache_prompt or bool(self.traffic.load.n_depth)
        shared |= settings.extra_body | dict(more or {})
        shared = {key: value for key, value in shared.items() if value is not None}
        bodies = [
            shared | {"messages": [{"role": "user", "content": prompt}]}
            if settings.chat
            else shared | {"prompt": prompt}
            for prompt in wave.prompts
        ]
        path = "chat/completions" if settings.chat else "completions"
        return self._client.post(path, bodies, wave.concurrency, wave.starts, self._timeout_s)

    def _patiently(self, ask: Callable[[], Exchange]) -> Exchange:
        """A server that we have just started is given time. Any other must answer at once."""
        while _is_still_loading(exchange := ask()) and self._process:
            waited_s = time.monotonic() - self._process.started
            self._process.await_output(max(_PAUSE_SHARE * waited_s, _SHORTEST_PAUSE_S))
            if waited_s > self._timeout_s:
                raise failed(
                    "timeout",
                    f"it was not ready at {self._host.url} within {self._timeout_s:g} s. If it is "
                    "only slow, raise plan.timeout_s",
                )
        return exchange


def _is_still_loading(exchange: Exchange) -> bool:
    """A container's port is open before anything behind it answers."""
    return exchange.status in (502, 503) or (exchange.status is None and exchange.body is None)


def _only_model(listed: Exchange) -> str:
    if listed.timed_out:
        raise failed("timeout", "it did not list its models within plan.timeout_s")
    check_accepted(listed)
    names = []
    with suppress(ValueError, LookupError, TypeError):
        names = [str(entry["id"]) for entry in json.loads(listed.text)["data"]]
    if len(names) != 1:
        cause = f"give the backend a `model`. The server lists: {', '.join(names[:8]) or 'none'}"
        raise failed("unsupported", cause, permanent=True)
    return names[0]
