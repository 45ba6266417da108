"""HTTP. While a reply streams, its pieces are only stamped and kept: reading them comes after."""

import asyncio
import ipaddress
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

_MOST_BYTES = 2**26
_ENDPOINT = re.compile(r"(?:/chat)?(?:/completions)?/*$")


@dataclass
class Exchange:
    body: bytes | None
    sent: float = 0.0
    """When it was connected, on `time.monotonic`. 0 if it never was."""
    status: int | None = None
    pieces: list[tuple[float, bytes]] = field(default_factory=list)
    error: str | None = None
    """Of the connection."""
    is_over: bool = False
    timed_out: bool = False
    due: float | None = None

    @property
    def late_s(self) -> float:
        return self.sent - (self.due or self.sent)

    @property
    def text(self) -> str:
        return b"".join(piece for _, piece in self.pieces).decode(errors="replace")


class _FailedError(Exception):
    """Calls the other requests off."""


class Client:
    def __init__(self, url: str, key: str | None = None) -> None:
        parts = urlsplit(url)
        self._base = parts._replace(path=_ENDPOINT.sub("", parts.path, count=1) or "/v1")
        self._headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        is_direct = _is_loopback(parts.hostname or "") or proxy_bypass(parts.netloc)
        self._proxy = None if is_direct else getproxies().get(parts.scheme)

    def get(self, path: str, timeout_s: float) -> Exchange:
        """A path that starts with a slash is from the root, and any other from the API's."""
        exchanges = [Exchange(None)]
        asyncio.run(self._run(path, exchanges, 1, (), timeout_s))
        return exchanges[0]

    def post(
        self,
        path: str,
        bodies: Sequence[Mapping[str, object]],
        concurrency: int,
        starts: Sequence[float],
        timeout_s: float,
    ) -> list[Exchange]:
        """Stops at the first that fails."""
        exchanges = [Exchange(json.dumps(body).encode()) for body in bodies]
        asyncio.run(self._run(path, exchanges, concurrency, starts, timeout_s))
        return exchanges

    async def _run(
        self,
        path: str,
        exchanges: list[Exchange],
        concurrency: int,
        starts: Sequence[float],
        timeout_s: float,
    ) -> None:
        whole = path if path.startswith("/") else f"{self._base.path}/{path}"
        url, waiting = self._base._replace(path=whole).geturl(), iter(exchanges)
        trace = aiohttp.TraceConfig()
        trace.on_connection_create_end.append(_start_clock)
        # A connection for each request: an idle one would hold a thread of llama-server's.
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(),
            trace_configs=[trace],
        )
        try:
            async with session, asyncio.timeout(timeout_s), asyncio.TaskGroup() as group:
                for _ in range(0 if starts else concurrency):
                    group.create_task(self._one_by_one(session, url, waiting))
                began = time.monotonic()
                for start, exchange in zip(starts, exchanges, strict=False):
                    exchange.due = began + start
                    await asyncio.sleep(exchange.due - time.monotonic())
                    group.create_task(self._one_by_one(session, url, iter([exchange])))
        except* TimeoutError:
            for exchange in exchanges:
                exchange.timed_out = not exchange.is_over
        except* _FailedError:
            pass

    async def _one_by_one(
        self, session: aiohttp.ClientSession, url: str, exchanges: Iterator[Exchange]
    ) -> None:
        for exchange in exchanges:
            exchange.due = exchange.due or time.monotonic()
            try:
                await self._exchange(session, url, exchange)
            except (aiohttp.ClientError, OSError, ValueError) as error:
                exchange.error = " ".join(str(error).split()) or type(error).__name__
            exchange.is_over = True
            if exchange.error or exchange.status != 200:
                raise _FailedError

    async def _exchange(self, session: aiohttp.ClientSession, url: str, exchange: Exchange) -> None:
        async with session.request(
            "GET" if exchange.body is None else "POST",
            url,
            data=exchange.body,
            proxy=self._proxy,
            allow_redirects=False,
            trace_request_ctx={"exchange": exchange},
        ) as response:
            exchange.status, size = response.status, 0
            while piece := await response.content.readany():
                exchange.pieces.append((time.monotonic(), piece))
                if (size := size + len(piece)) > _MOST_BYTES:
                    raise ValueError(f"the reply is over {_MOST_BYTES // 2**20} MiB")


async def _start_clock(_: object, context: SimpleNamespace, __: object) -> None:
    """After the handshakes, which a real client makes once for many requests."""
    context.trace_request_ctx["exchange"].sent = time.monotonic()


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"
