"""What a sweep's servers are made of: builds, models and prompts."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from orchestrator.runners.llama.devices import CPU
from orchestrator.runners.llama.file_watch import FileWatch
from orchestrator.runners.llama.logs import Logs
from orchestrator.runners.llama.model_files import ModelFiles
from orchestrator.runners.llama.quality import Quality
from orchestrator.runners.llama.usage import refuse_unmeasurable
from orchestrator.runners.no_effect import as_caveats, kernel_settings
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.runners.server.cases import Load, gridded_values
from orchestrator.runners.server.hosts import Host, openai_host, openai_identity
from orchestrator.runners.server.llama_host import LlamaServers
from orchestrator.runners.server.llama_settings import GPU_BUFFERS, LlamaServerBackend
from orchestrator.runners.server.metrics import ACCEPTED
from orchestrator.runners.server.openai_settings import OpenAIBackend
from orchestrator.runners.server.prompt_file import read_prompts
from orchestrator.runners.server.resident import Resident
from orchestrator.runners.server.settings import ServerBackend, server_backend
from orchestrator.runners.server.waves import Traffic
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import TOKENS_PER_SEC
from orchestrator.spec.sweep import Sweep
from orchestrator.system.usage import Sensors
from orchestrator.vocabulary import Params

_CAVEATS = {
    "fixed_rate": "at a fixed rate, every server that keeps up has nearly the same throughput. "
    "Compare latencies, with 'plan.metrics=[ttft_seconds,itl_seconds]'.",
    "no_drafts": "in some jobs the server drafted nothing. A lower draft_p_min makes it try more.",
    "random_drafts": "random prompts or random weights say nothing about speculative decoding, "
    "whose gain depends on how many drafts are accepted. Use real models, and give the shape "
    "`prompts` of your own.",
}


class Loader:
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        self._sweep, self._logs = sweep, Logs(log_dir, sweep.redactor)
        self._cwd = sweep.origin.directories[0]
        self._spawner = Spawner(sweep.redactor.secrets)
        self._llama = LlamaServers(self._spawner, self._cwd, sweep.plan)
        self._watch = FileWatch(self._llama.builds.inspect_anew)
        self._files = ModelFiles(sweep)
        self._models: dict[str, Params] = {}
        self._quality = Quality(sweep, self._files, self._spawner, log_dir)
        self._working: list[Arm] = []
        """All but those whose builds do not."""
        self.sensors = Sensors()

    def identify(self, arm: Arm) -> Params:
        facts = dict(self._identity_of_prompts)
        if isinstance(arm.settings, OpenAIBackend):
            self._working.append(arm)
            return facts | openai_identity(arm.settings, Path(arm.settings.cwd or self._cwd))
        assert isinstance(arm.settings, LlamaServerBackend)
        self._watch.add_build(arm.name, build := self._llama.builds.of(arm.settings))
        self._working += [] if build.failure else [arm]
        return facts | build.facts | self._files.identity(arm) | self._quality.identity()

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        if not self._working:
            return {}
        refuse_unmeasurable(self._sweep.plan.metrics or (), self.sensors)
        drafts = [key for arm in self._working for key in server_backend(arm).model_keys(None)]
        self._models = self._files.fetch(say, drafts)
        for path in self._files.paths.values():
            self._watch.add_model(Path(path))
        self._quality.measure([arm for arm in self._working if _is_llama(arm)], say)
        return self._models

    def resident(self, case: Case, arm: Arm) -> Resident:
        """Not yet loaded. Raises JobFailedError."""
        settings, load = _settings(case, arm), Load.of(case)
        host = self._host(settings, load, case)
        traffic = Traffic(
            load,
            overhead=0,
            prefix_seed=f"{self._sweep.seed}/depth",
            own_prompts=self._prompts.get(load.prompts or "", []),
            leads_own_prompts=not self._can_all_skip_the_cache,  # since all get the same requests
            is_shared=host.program is None,
        )
        log = self._logs.start(case, arm, host.program.argv) if host.program else None
        return Resident(self._sweep, host, settings, traffic, log)

    def files(self, case: Case, arm: Arm) -> dict[str, int]:
        """The sizes of its models, by path."""
        known = (self._models[key] for key in _keys(case, arm) if key in self._models)
        return {str(facts["path"]): int(facts.get("bytes", 0)) for facts in known}

    def check_unchanged(self, case: Case, arm: Arm) -> None:
        """Raises StoppedShortError."""
        if isinstance(arm.settings, LlamaServerBackend):
            for path in self.files(case, arm):
                self._watch.after_job(arm.name, arm.settings, Path(path), [{}])

    def with_remarks(self, outcome: Outcome, case: Case, arm: Arm) -> Outcome:
        is_llama, runner = _is_llama(arm), arm.settings.runner
        unused = kernel_settings(self._sweep, runner, takes_threads=is_llama, takes_text=is_llama)
        own = arm.settings.model_dump(exclude_defaults=True)
        replaced = (
            f"grid.{key} replaces its own {key}."
            for key in gridded_values(case)
            if key in own and own[key] != getattr(_settings(case, arm), key)
        )
        no_effect = as_caveats(filter(None, [outcome.caveats.get("no_effect"), *unused, *replaced]))
        caveats = outcome.caveats | no_effect | self._remarks(outcome, case, arm)
        outcome = replace(outcome, caveats=caveats)
        if outcome.device == CPU and GPU_BUFFERS in self._sweep.plan.limits:
            outcome = replace(outcome, facts={GPU_BUFFERS: 0.0} | outcome.facts)
        return self._quality.added_to(outcome, case, arm) if is_llama else outcome

    def close(self) -> None:
        self._spawner.close()

    @cached_property
    def _prompts(self) -> dict[str, list[str]]:
        names = {str(case.params.get("prompts", "")) for case in self._sweep.all_cases} - {""}
        return {name: read_prompts(name, self._sweep.origin) for name in sorted(names)}

    @cached_property
    def _identity_of_prompts(self) -> Params:
        digest = hashlib.sha256(json.dumps(self._prompts).encode()).hexdigest()
        return {"prompts_sha256": digest} if self._prompts else {}

    @cached_property
    def _most_tokens(self) -> dict[str, int]:
        """In a prompt of each file. No token is shorter than a byte."""
        return {
            name: max(len(prompt.encode(errors="replace")) for prompt in prompts)
            for name, prompts in self._prompts.items()
        }

    def _host(self, settings: ServerBackend, load: Load, case: Case) -> Host:
        paths = self._files.paths
        if isinstance(settings, OpenAIBackend):
            return openai_host(
                settings, paths.get(case.model or ""), Path(settings.cwd or self._cwd)
            )
        assert isinstance(settings, LlamaServerBackend)
        longest = self._most_tokens.get(load.prompts or "", 0)
        model, draft = paths.get(str(settings.model or case.model), ""), settings.draft_model
        return self._llama.host(settings, load, model, draft and paths.get(draft), longest)

    def _remarks(self, outcome: Outcome, case: Case, arm: Arm) -> dict[str, str]:
        load, settings = Load.of(case), _settings(case, arm)
        judged = self._sweep.plan.metrics or [TOKENS_PER_SEC.name]
        is_asked = isinstance(settings, LlamaServerBackend) and settings.speculates
        has_drafts = ACCEPTED.name in outcome.series
        is_random = not load.prompts or any(self._models[k]["synthetic"] for k in _keys(case, arm))
        applies = {
            "fixed_rate": load.rate and TOKENS_PER_SEC.name in judged and len(self._sweep.arms) > 1,
            "no_drafts": is_asked and not has_drafts,
            "random_drafts": (is_asked or has_drafts) and is_random,
        }
        return {kind: text for kind, text in _CAVEATS.items() if applies[kind]}

    @cached_property
    def _can_all_skip_the_cache(self) -> bool:
        backends = (arm.settings for arm in self._sweep.arms)
        return all(
            isinstance(each, LlamaServerBackend) and self._llama.can_skip_cache(each)
            for each in backends
        )


def _settings(case: Case, arm: Arm) -> ServerBackend:
    return server_backend(arm).with_grid(gridded_values(case))


def _keys(case: Case, arm: Arm) -> list[str]:
    return server_backend(arm).model_keys(case.model)


def _is_llama(arm: Arm) -> bool:
    return isinstance(arm.settings, LlamaServerBackend)
