"""An arm from its set-up to its tear-down, and the outcome of a visit to it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import StoppedShortError
from orchestrator.runners.hooks import JobFailedError, prepared
from orchestrator.runners.llama.usage import with_readings
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.runners.server.checks import doubts
from orchestrator.runners.server.hosts import Host
from orchestrator.runners.server.process import ServerProcess
from orchestrator.runners.server.readings import series_of, span, span_s, token_count
from orchestrator.runners.server.replies import Reply
from orchestrator.runners.server.session import Session
from orchestrator.runners.server.settings import ServerBackend
from orchestrator.runners.server.waves import Traffic
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.metrics import JOULES_PER_TOKEN, LOAD_SECONDS, PEAK_MEMORY, PEAK_VRAM
from orchestrator.spec.sweep import Sweep
from orchestrator.system.resources import CPU
from orchestrator.system.usage import Sensors, Usage, peak_resident_bytes

_TIME_TO_DIE_S = 0.5
_EXCERPT_LINES = 12
_BUSY_CLIENT_PCT = 50
_LONG_ENOUGH_TO_TELL_S = 1.0
_BUSY_CLIENT = "the client took over half of a core, so it may have held the server back."
_OUT_OF_REACH = (
    "its server does not run below the command that starts it, as in a container. So it is not "
    "stopped while other arms are timed, and its memory and energy are not measured."
)


class Resident:
    def __init__(
        self, sweep: Sweep, host: Host, settings: ServerBackend, traffic: Traffic, log: Path | None
    ) -> None:
        """Only a server that we start has a log."""
        self._sweep, self._host, self._settings = sweep, host, settings
        spawner = Spawner(sweep.redactor.secrets)
        self.process = ServerProcess(spawner, host.grace_s, Path(f"{log}.log")) if log else None
        self._session = Session(host, self.process, settings, traffic, sweep.plan.timeout_s)
        self._stack = ExitStack()
        self._loaded = Outcome()
        """What holds for all of its visits."""
        self._pids: list[int] = []
        """Empty unless the server is within reach."""

    @property
    def overhead(self) -> int:
        return self._session.traffic.overhead

    def load(self, seed: str, overhead: int | None) -> None:
        """Raises JobFailedError. It must be ended either way."""
        with self._explaining():
            self._start()
            self._session.wait_until_ready()
            ready = time.monotonic()
            self._session.warm_up(f"{seed}/warm-up", self._sweep.plan.warmup == "auto", overhead)
            log = self.process.log_up_to(self._host.loaded_line) if self.process else ""
            self._loaded = self._host.describe(log)
            if self._loaded.status != "ok":
                raise JobFailedError(self._loaded)
        if process := self.process:
            process.find_members()
            self._loaded.series[LOAD_SECONDS.name] = [ready - process.started]
            if process.listens_on(self._host.port):
                self._pids = [member.pid for member in process.members]
            else:
                self._loaded.caveats["out_of_reach"] = _OUT_OF_REACH

    def visit(self, seed: str, sensors: Sensors) -> Outcome:
        """Arms that are given the same seed get the same requests. Raises JobFailedError."""
        plan, traffic, waves = self._sweep.plan, self._session.traffic, list[list[Reply]]()

        def take() -> float:
            waves.append(self._session.measure(f"{seed}/{len(waves)}"))
            return token_count(waves[-1], traffic) / span_s(waves[-1])

        # Waves that differ in their work must be the same for every arm, and so be as many.
        min_time_s = 0 if traffic.load.prompts or traffic.load.rate else plan.min_time_s
        discarded = plan.warmup if isinstance(plan.warmup, int) else 0
        sampling = Sampling(discarded, plan.samples, min_time_s)
        with self._explaining(), sensors.watching(lambda: self._pids) as usage:
            warmup, began_s = sampling.warm_up(take, time.monotonic), time.process_time()
            samples = sampling.measure(take, time.monotonic)
            cpu_s = time.process_time() - began_s
            if self.process:
                self.process.check_alive()
        outcome = replace(self._outcome(waves[discarded:], cpu_s), warmup=warmup, samples=samples)
        readings = self._readings(waves[discarded:], usage, sensors) if self._pids else {}
        return with_readings(outcome, readings, {})

    def end(self) -> None:
        try:
            self._stack.close()
        except JobFailedError as error:
            raise StoppedShortError(f"a server has ended, but {error.outcome.cause}.") from None

    def _start(self) -> None:
        if not (self.process and (program := self._host.program)):
            return
        if self._host.hooks:
            spawner = self._stack.enter_context(closing(Spawner(self._sweep.redactor.secrets)))
            self._stack.enter_context(prepared(spawner, self._host.hooks))
        self._stack.callback(self.process.end)
        self.process.start(program)

    def _outcome(self, waves: list[list[Reply]], cpu_s: float) -> Outcome:
        traffic, replies = self._session.traffic, [reply for wave in waves for reply in wave]
        seconds, loaded = sum(map(span_s, waves)), self._loaded
        facts = {
            "requests_per_sec": len(replies) / seconds,
            "client_cpu_pct": 100 * cpu_s / seconds,
        }
        caveats = doubts(replies, traffic, self._settings)
        if facts["client_cpu_pct"] > _BUSY_CLIENT_PCT and seconds > _LONG_ENOUGH_TO_TELL_S:
            caveats["busy_client"] = _BUSY_CLIENT
        return replace(
            loaded,
            series=loaded.series | series_of(replies, traffic, self._settings.cache_prompt),
            facts=loaded.facts | facts,
            caveats=loaded.caveats | caveats,
            user_command=self._host.user_command if self._sweep.plan.search else None,
        )

    def _readings(
        self, waves: list[list[Reply]], usage: Usage, sensors: Sensors
    ) -> dict[str, float | None]:
        device = self._loaded.device
        on_gpu = device.lower() != CPU if device else sensors.tell_vram
        joules = [usage.joules(*span(wave), on_gpu=on_gpu) or 0 for wave in waves]
        tokens = sum(token_count(wave, self._session.traffic) for wave in waves)
        is_here = all(joules) and tokens and not getattr(self._settings, "rpc", None)
        return {
            PEAK_MEMORY.name: sum(filter(None, map(peak_resident_bytes, self._pids))) or None,
            PEAK_VRAM.name: usage.peak_vram_bytes,
            JOULES_PER_TOKEN.name: sum(joules) / tokens if is_here else None,
        }

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A broken connection says less than the death behind it, or the server's last words."""
        try:
            yield
        except JobFailedError as error:
            outcome = error.outcome
            if self.process is None or not self.process.started or outcome.excerpt:
                raise
            self.process.check_alive(0 if outcome.permanent else _TIME_TO_DIE_S)
            excerpt = "\n".join(self.process.log_text().splitlines()[-_EXCERPT_LINES:])
            raise JobFailedError(replace(outcome, excerpt=excerpt or None)) from None
