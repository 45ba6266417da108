"""What differs between the kinds of server: how one is started, and what its log shows."""

import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.runners.command.placeholders import UnsafeValueError, fill
from orchestrator.runners.command.programs import files_of
from orchestrator.runners.files import digest_of
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Program
from orchestrator.runners.server.openai_settings import OpenAIBackend
from orchestrator.runners.server.process import free_port
from orchestrator.runners.server.replies import failed
from orchestrator.spec.plan import A_YEAR_S
from orchestrator.vocabulary import Params

GRACE_S = 15.0
_NOT_RENEWED = (
    "the server was already running, so it cannot be renewed for each block. Its interval leaves "
    "out the luck of that one loading, and it is not stopped while other arms are timed: confirm a "
    "difference of a few percent after a restart."
)


@dataclass(frozen=True)
class Host:
    """One loading of one arm."""

    url: str
    program: Program | None = None
    """None for a server that is already running."""
    key: str | None = field(default=None, repr=False)
    model: str | None = None
    ready_path: str = "models"
    loaded_line: str = ""
    """What its log says after all that `describe` needs."""
    slots: int | None = None
    """Of a llama-server of ours."""
    can_skip_cache: bool = False
    user_command: list[str] | None = None
    grace_s: float = GRACE_S
    hooks: Mapping[str, Program] = field(default_factory=dict)
    describe: Callable[[str], Outcome] = lambda log: Outcome()
    """From its log, once it has answered: its device, facts and caveats, or a failure."""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or (443 if parts.scheme == "https" else 80)


def openai_identity(backend: OpenAIBackend, cwd: Path) -> Params:
    if backend.argv is None:
        return {}
    argv, env = backend.command({})
    files = [path for path, is_run in files_of(argv, os.environ | env, cwd).items() if is_run]
    return {"program_sha256": digest_of(files)} if files else {}


def openai_host(backend: OpenAIBackend, model_path: str | None, cwd: Path) -> Host:
    """Raises JobFailedError."""
    if backend.argv is None:
        remark = Outcome(caveats={"not_renewed": _NOT_RENEWED})
        return Host(backend.url, None, backend.api_key, backend.model, describe=lambda _: remark)
    port = free_port()
    url = fill(backend.url, {"port": str(port)})
    try:
        argv, env = backend.command({"port": port} | ({"model": model_path} if model_path else {}))
    except UnsafeValueError as error:
        raise failed("unsupported", str(error), permanent=True) from None
    host = Host(url, Program(argv, os.environ | env, cwd, A_YEAR_S), backend.api_key, backend.model)
    _refuse_a_stranger(host)
    return host


def _refuse_a_stranger(host: Host) -> None:
    """It would be measured in place of the server that is about to start."""
    try:
        socket.create_connection((urlsplit(host.url).hostname, host.port), timeout=1).close()
    except OSError:
        return
    raise failed(
        "load_error",
        f"something already listens on port {host.port}. End it, write {{port}} in `url` and "
        "`argv` to get a free one, or drop `argv` to measure what is there",
    )
