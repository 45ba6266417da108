"""Runs `opencl` and `python` arms in one worker, so that they share a process and its memory."""

import hashlib
import signal
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.runners.interface import Identity
from orchestrator.runners.kernel.devices import NO_DEVICE, choose_device
from orchestrator.runners.kernel.environment import allowed_cpus, worker_environment
from orchestrator.runners.kernel.messages import (
    Device,
    ListDevices,
    LoadCase,
    OpenCLArm,
    PythonArm,
    Request,
    RunJob,
)
from orchestrator.runners.kernel.process import WorkerDiedError, WorkerProcess
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.order import seeded
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.arms import Arm
from orchestrator.spec.backends.kernel import KernelBackend, OpenCLBackend, PythonBackend
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import spell

_SETUP_TIMEOUT_S = 600
# Otherwise one endless loop would cost a timeout on every case, and with it the others' budget.
_TIMEOUTS_BEFORE_GIVING_UP = 2


class KernelRunner:
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        self._sweep = sweep
        self._log = log_dir / "worker.log"
        self._threads = sweep.config.threads or len(allowed_cpus())
        self._worker: WorkerProcess | None = None
        self._loaded: Case | None = None
        self._arms: dict[str, OpenCLArm | PythonArm] = {}
        self._uses_gpu = False
        self._has_worked: set[str] = set()
        self._timeouts: Counter[str] = Counter()

    def identify(self, arm: Arm) -> Identity:
        settings = arm.settings
        if isinstance(settings, PythonBackend):
            self._arms[arm.name] = PythonArm(settings.implementation, self._threads)
            return Identity({"device": "cpu", "threads": self._threads})

        assert isinstance(settings, OpenCLBackend)
        assert settings.kernel is not None
        assert settings.layout is not None
        # Read once: an edit during the sweep must not change what is being measured.
        source = settings.read_source()
        identity = Identity(
            {"source_sha256": hashlib.sha256(source.encode()).hexdigest()},
            {Path(settings.source).name: source},
        )
        if device := choose_device(self._devices, settings.device):
            defines = [f"-D{name}={_c_literal(value)}" for name, value in settings.defines.items()]
            options = (*defines, *settings.build_options)
            self._arms[arm.name] = OpenCLArm(
                source, settings.kernel, settings.layout, options, device
            )
            self._uses_gpu |= device.kind == "gpu"
            identity.facts.update(
                device=device.name, platform=device.platform, driver=device.driver
            )
            if device.kind == "cpu":
                identity.facts["threads"] = self._threads
        return identity

    def run(self, case: Case, arm: Arm) -> Outcome:
        if arm.name not in self._arms:
            return Outcome("unsupported", NO_DEVICE, permanent=True)
        timeouts = self._timeouts[arm.name]
        if timeouts >= _TIMEOUTS_BEFORE_GIVING_UP and arm.name not in self._has_worked:
            cause = f"not run: it timed out on {timeouts} other cases, and has finished none"
            return Outcome("incomplete", cause, permanent=True)

        outcome = self._load(case)
        if outcome.status == "ok":
            outcome = self._outcome_of(self._job(arm), self._sweep.plan.timeout_s)
        if outcome.status == "ok":
            self._has_worked.add(arm.name)
        elif outcome.status not in ("unsupported", "load_error"):
            self.close()  # a faulty kernel may have written anywhere in the worker
        self._timeouts[arm.name] += outcome.status == "timeout"
        return outcome

    def close(self) -> None:
        if self._worker is not None:
            self._worker.kill()
        self._worker = self._loaded = None

    @cached_property
    def _devices(self) -> list[Device]:
        try:
            devices: list[Device] = self._ask(ListDevices(), _SETUP_TIMEOUT_S)
        except (TimeoutError, WorkerDiedError):
            self.close()  # a broken driver; what it said is in the worker's log
            return []
        return devices

    def _load(self, case: Case) -> Outcome:
        if self._loaded == case:
            return Outcome()
        assert self._sweep.config.workload is not None
        params = {key: value for key, value in case.params.items() if key != "model"}
        seed = seeded(self._sweep.seed, "inputs", case.key).getrandbits(64)
        request = LoadCase(self._sweep.config.workload, params, seed)
        outcome = self._outcome_of(request, _SETUP_TIMEOUT_S)
        self._loaded = case if outcome.status == "ok" else None
        return outcome

    def _job(self, arm: Arm) -> RunJob:
        assert isinstance(arm.settings, KernelBackend)
        plan = self._sweep.plan
        return RunJob(
            arm=self._arms[arm.name],
            sampling=Sampling(plan.warmup, plan.samples, plan.min_time_s),
            tolerance=arm.settings.tolerance,
            cold=self._sweep.config.cache == "cold",
            launches=None if plan.launches == "auto" else plan.launches,
            sweep_uses_gpu=self._uses_gpu,
        )

    def _outcome_of(self, request: Request, timeout_s: float) -> Outcome:
        try:
            outcome: Outcome = self._ask(request, timeout_s)
        except TimeoutError:
            cause = f"no result within {timeout_s:g} s; if it is only slow, raise plan.timeout_s"
            return Outcome("timeout", cause, permanent=True)
        except WorkerDiedError as death:
            return _outcome_of_death(death)
        return outcome

    def _ask(self, request: Request, timeout_s: float) -> Any:
        if self._worker is None:
            self._worker = WorkerProcess(worker_environment(self._threads), self._log)
        return self._worker.ask(request, timeout_s)


def _c_literal(value: bool | float | str) -> str:
    return spell(int(value) if isinstance(value, bool) else value)


def _outcome_of_death(death: WorkerDiedError) -> Outcome:
    if death.returncode == -signal.SIGKILL:
        cause = "the worker was killed (SIGKILL), most likely for lack of memory"
        return Outcome("out_of_memory", cause, death.excerpt)
    if death.returncode < 0:
        how = f"{signal.strsignal(-death.returncode)} (signal {-death.returncode})"
    else:
        how = f"exit status {death.returncode}"
    return Outcome("runtime_error", f"the worker crashed: {how}", death.excerpt)
