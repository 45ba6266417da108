"""Starting llama-server, and showing from its log that it runs as it was asked to."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.llama.arguments import UnsupportedSettingError, asked_values
from orchestrator.runners.llama.buffers import buffer_sizes
from orchestrator.runners.llama.build import LONGEST_HELP_S, Build, Builds, hash_build, help_failure
from orchestrator.runners.llama.devices import CPU, Wish, device_of, wrong_device
from orchestrator.runners.llama.placement import placement_in
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.llama.unused import unused_batches, unused_settings
from orchestrator.runners.llama.usage import with_readings
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.no_effect import as_caveats
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.runners.server.arguments import for_measuring, parse_server_help, server_command
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.hosts import GRACE_S, Host
from orchestrator.runners.server.llama_settings import LlamaServerBackend
from orchestrator.runners.server.process import LOOPBACK, free_port
from orchestrator.runners.server.replies import failed
from orchestrator.spec.plan import A_YEAR_S, Plan

# They would set flags that the run's records do not show.
_SETS_A_FLAG = re.compile("LLAMA_(ARG_.*|API_KEY|LOG_.*)")
_NOT_SHOWN = (
    "its log does not show which device it used. A wrapper must pass on stderr, and no flag may "
    "silence it."
)


def inspect_server(place: Wrapped, backend: LlamaBackend, timeout_s: float) -> Build:
    timeout_s = min(timeout_s, LONGEST_HELP_S)
    helped = place.run([backend.binary, "--help"], timeout_s)
    flags = parse_server_help(helped.stdout + helped.stderr)
    if not flags.keys() >= {"--model", "--port"}:
        lack = "`--port`: it is no llama-server"
        return Build(flags, {}, help_failure(helped, backend, bool(flags), timeout_s, lack))
    build = hash_build(place, backend.binary)
    # Its default counts all the machine's cores, also those that it may not use.
    is_cut = build.threads and build.threads < (psutil.cpu_count(logical=False) or 0)
    return replace(build, flags=flags, threads=build.threads if is_cut else None)


class LlamaServers:
    def __init__(self, spawner: Spawner, cwd: Path, plan: Plan) -> None:
        self._plan = plan
        self.builds = Builds(inspect_server, spawner, cwd, plan.timeout_s)

    def can_skip_cache(self, backend: LlamaServerBackend) -> bool:
        """Old builds draft nothing for a request that turns the cache off."""
        return not backend.draft_model or "--spec-type" in self.builds.of(backend).flags

    def host(
        self,
        backend: LlamaServerBackend,
        load: Load,
        model: str,
        draft_model: str | None,
        longest_prompt: int,
    ) -> Host:
        """Raises JobFailedError."""
        build, port = self.builds.of(backend), free_port()
        if build.failure:
            raise JobFailedError(build.failure)
        try:
            command = server_command(backend, build, model, load, draft_model, longest_prompt)
        except UnsupportedSettingError as error:
            raise failed("unsupported", str(error), permanent=True) from None
        waiting = load.count if load.rate else load.streams
        argv = for_measuring(command, backend, build.flags, port, waiting)
        place = self.builds.place(backend)
        program = place.program(argv, A_YEAR_S)
        env = {
            k: v for k, v in program.env.items() if k in backend.env or not _SETS_A_FLAG.match(k)
        }
        wish = Wish(asked_values(command, build.flags), backend.expect_backend)
        return Host(
            f"http://{LOOPBACK}:{port}/v1",
            replace(program, env=env),
            model="default",
            ready_path="/health",
            loaded_line="model loaded",
            slots=backend.parallel or load.streams,
            can_skip_cache=self.can_skip_cache(backend),
            user_command=place.as_typed(command),
            grace_s=GRACE_S if backend.wrapper else 0,
            hooks=place.hooks(self._plan.timeout_s),
            describe=partial(
                _described, wish, backend, self._plan, (load.n_prompt or longest_prompt) * waiting
            ),
        )


def _described(
    wish: Wish, backend: LlamaServerBackend, plan: Plan, prompt_tokens: int, log: str
) -> Outcome:
    if (placement := placement_in(log)) is None:
        return Outcome(caveats={"device_not_shown": _NOT_SHOWN})
    names = [re.sub(r"[\d_\[(].*", "", name) for name in placement.gpus]
    names += ["BLAS"] * ("BLAS" in log)
    # What llama-bench would print, so that both are judged by the same rules.
    row = {"backends": ",".join(names) or CPU, "n_prompt": prompt_tokens}
    row["gpu_info"] = ", ".join(text or name for name, text in placement.gpus.items())
    row |= backend.model_dump(include={"n_batch", "n_ubatch"}, exclude_none=True)
    if failure := wrong_device(row, wish, placement, log):
        if not (placement.gpus or wish.has_no_layers or "--rpc" in wish.asked):
            return Outcome("cpu_fallback", "it ran on the CPU: its log names no GPU")
        return Outcome(failure.status, failure.cause, permanent=failure.status == "unsupported")
    device = device_of(row, wish, placement)
    unused = [
        *unused_batches(row, wish.asked, plan),
        *unused_settings(wish.asked, device == CPU, log),
    ]
    return with_readings(Outcome(device=device, caveats=as_caveats(unused)), {}, buffer_sizes(log))
