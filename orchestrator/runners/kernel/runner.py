"""Runs `opencl` and `python` arms in one worker, so that they share a process and its memory."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.devices import choose_device
from orchestrator.runners.kernel.environment import worker_environment
from orchestrator.runners.kernel.messages import (
    LoadCase,
    OpenCLArm,
    PythonArm,
    Request,
    RunJob,
)
from orchestrator.runners.kernel.process import WorkerDiedError, WorkerProcess
from orchestrator.runners.kernel.python_files import find_workload
from orchestrator.runners.kernel.settings import KernelBackend, OpenCLBackend, PythonBackend
from orchestrator.runners.outcome import Outcome, timed_out
from orchestrator.schedule.order import seeded
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.opencl import NO_DEVICE, Device, opencl_devices
from orchestrator.system.resources import allowed_cpus
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function

_SETUP_TIMEOUT_S = 600
# Otherwise one endless loop would cost a timeout on every case, and with it the others' budget.
_TIMEOUTS_BEFORE_GIVING_UP = 2


class KernelRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._log = log_dir / "worker.log"
        self._threads = sweep.config.threads or len(allowed_cpus())
        self._worker: WorkerProcess | None = None
        self._loaded: Case | None = None
        self._arms: dict[str, OpenCLArm | PythonArm] = {}
        self._problems: dict[str, Function] = {}
        self._uses_gpu = False
        self._has_worked: set[str] = set()
        self._timeouts: Counter[str] = Counter()

    def identify(self, arm: Arm) -> Identity:
        settings = arm.settings
        assert isinstance(settings, OpenCLBackend | PythonBackend)
        files = ArmFiles()
        if settings.workload is not None:
            reference = find_workload(settings.workload, self.sweep.origin)
            self._problems[settings.workload] = files.function(reference)
        if isinstance(settings, PythonBackend):
            facts = self._identify_python(arm.name, settings, files)
        else:
            facts = self._identify_opencl(arm.name, settings, files)
        return Identity(files.hashes | facts, files.texts)

    def visit(self, case: Case, arm: Arm) -> Outcome:
        if arm.name not in self._arms:
            return Outcome("unsupported", NO_DEVICE, permanent=True)
        timeouts = self._timeouts[arm.name]
        if timeouts >= _TIMEOUTS_BEFORE_GIVING_UP and arm.name not in self._has_worked:
            cause = f"not run: it timed out on {timeouts} other cases, and has finished none"
            return Outcome("incomplete", cause, permanent=True)

        outcome = self._load(case, arm)
        if outcome.status == "ok":
            outcome = self._outcome_of(self._job(arm), self.sweep.plan.timeout_s)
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
        return opencl_devices()

    def _identify_python(self, name: str, settings: PythonBackend, files: ArmFiles) -> Params:
        self._arms[name] = PythonArm(
            functions=tuple(map(files.function, settings.function)),
            layout=files.optional_function(settings.layout),
            tuning=tuple(settings.arguments.items()),
            setup=files.optional_function(settings.setup),
            synchronize=files.optional_function(settings.synchronize),
        )
        where: Params = {} if settings.synchronize else {"device": "cpu"}
        return where | {"threads": self._threads}

    def _identify_opencl(self, name: str, settings: OpenCLBackend, files: ArmFiles) -> Params:
        device = choose_device(self._devices, settings.device)
        if device is not None and device.kind == "gpu":
            settings = settings.on_gpu()
            self._uses_gpu = True
        source = files.kernel(Path(settings.source))
        if device is None:
            return {}
        self._arms[name] = OpenCLArm(
            source=source,
            file_name=Path(settings.source).name,
            kernel=settings.kernel,
            layout=files.optional_function(settings.layout),
            tuning=tuple(settings.defines.items()),
            global_size=settings.global_size,
            local_size=settings.local_size,
            options=settings.build_options,
            device=device,
        )
        facts: Params = {
            "device": device.name,
            "platform": device.platform,
            "driver": device.driver,
        }
        if device.kind == "cpu":
            facts["threads"] = self._threads
        elif device.kind == "gpu" and settings.gpu is not None:
            facts["variant"] = "gpu"
        return facts

    def _load(self, case: Case, arm: Arm) -> Outcome:
        if self._loaded == case:
            return Outcome()
        assert isinstance(arm.settings, KernelBackend)
        workload = arm.settings.workload
        labels = ("workload", "model") if case.model else ("workload",)
        request = LoadCase(
            problem=None if workload is None else self._problems[workload],
            params={k: v for k, v in case.params.items() if k not in labels},
            seed=seeded(self.sweep.seed, "inputs", case.key).getrandbits(64),
            threads=self._threads,
        )
        outcome = self._outcome_of(request, _SETUP_TIMEOUT_S)
        self._loaded = case if outcome.status == "ok" else None
        return outcome

    def _job(self, arm: Arm) -> RunJob:
        assert isinstance(arm.settings, KernelBackend)
        plan = self.sweep.plan
        return RunJob(
            name=arm.name,
            arm=self._arms[arm.name],
            sampling=Sampling(plan.job_warmup, plan.samples, plan.min_time_s),
            tolerance=arm.settings.tolerance,
            cold=self.sweep.config.cache == "cold",
            launches=None if plan.launches == "auto" else plan.launches,
            sweep_uses_gpu=self._uses_gpu,
            roofline_device=self._roofline_device(self._arms[arm.name]),
        )

    def _roofline_device(self, arm: OpenCLArm | PythonArm) -> Device | None:
        if self.sweep.config.cache == "warm":
            return None  # memory's bandwidth does not bound what is read from cache
        if isinstance(arm, OpenCLArm):
            return arm.device
        if arm.synchronize is not None or not self._problems:
            return None  # it runs on a device that only the function knows, or has no known work
        return next((device for device in self._devices if device.kind == "cpu"), None)

    def _outcome_of(self, request: Request, timeout_s: float) -> Outcome:
        try:
            outcome: Outcome = self._ask(request, timeout_s)
        except TimeoutError:
            return replace(timed_out(timeout_s), permanent=True)
        except WorkerDiedError as death:
            is_kernel = isinstance(request, RunJob) and isinstance(request.arm, OpenCLArm)
            return death.as_outcome(is_kernel)
        return outcome

    def _ask(self, request: Request, timeout_s: float) -> Any:
        if self._worker is None:
            self._worker = WorkerProcess(worker_environment(self._threads), self._log)
        return self._worker.ask(request, timeout_s)
