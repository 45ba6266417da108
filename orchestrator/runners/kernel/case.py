"""One case in the worker: its inputs, its reference, and each arm's one-time packing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.errors import suggest
from orchestrator.runners.kernel.host import HostArm
from orchestrator.runners.kernel.inputs import ArmInputs
from orchestrator.runners.kernel.job import launches_per_sample, run_job
from orchestrator.runners.kernel.messages import LoadCase, OpenCLArm, PythonArm, RunJob
from orchestrator.runners.kernel.prepared import PreparedArm
from orchestrator.runners.kernel.verify import Reference
from orchestrator.runners.outcome import Outcome
from orchestrator.workloads.functions import Function, WorkloadError, bind, case_type, parameters
from orchestrator.workloads.interface import Layout, Problem


class LoadedCase:
    def __init__(self, request: LoadCase) -> None:
        self._values: dict[str, Any] = {"threads": request.threads, **request.params}
        problem = None if request.problem is None else self._make(request.problem, request)
        self._reference = Reference(problem)
        self._flops = int(problem.flops) if problem else 0
        self._warm = _warm_inputs(problem) if problem else []
        self._layouts: dict[tuple[Function, str], Layout] = {}
        self._arms: dict[str, PreparedArm] = {}

    def run(self, request: RunJob) -> Outcome:
        if request.name not in self._arms:
            self._arms[request.name] = self._prepare(request.arm)
        facts: dict[str, float] = {"flops": self._flops} if self._flops else {}
        if request.roofline_device is not None:
            from orchestrator.runners.kernel.roofline import recent_ceilings

            facts |= recent_ceilings(request.roofline_device)
        input_bytes = sum(v.nbytes for v in self._values.values() if isinstance(v, np.ndarray))
        guess = launches_per_sample(self._flops, input_bytes, request.sweep_uses_gpu)
        arm = self._arms[request.name]
        outcome = run_job(arm, self._reference, request.launches or guess, request)
        return replace(outcome, facts=facts | outcome.facts)

    def _make(self, function: Function, request: LoadCase) -> Problem:
        make = function.load()
        self._values.setdefault("case", case_type(make)(**request.params))
        problem = bind(make, self._values | {"rng": np.random.default_rng(request.seed)})()
        if not isinstance(problem, Problem) or not isinstance(problem.inputs, Mapping):
            raise WorkloadError(
                f"{function.name}() must return orchestrator.Problem({{name: input}}, expected)"
            )
        self._values |= problem.inputs
        return problem

    def _prepare(self, arm: OpenCLArm | PythonArm) -> PreparedArm:
        tuning = dict(arm.tuning)
        layout = Layout() if arm.layout is None else self._layout(arm.layout, tuning)
        values = {**layout.defines, **self._values, **tuning, **layout.inputs, **layout.scratch}
        inputs = ArmInputs(values, self._warm, layout)
        if isinstance(arm, PythonArm):
            return HostArm(arm, inputs)

        from orchestrator.runners.kernel.opencl import DeviceArm

        return DeviceArm(arm, inputs, self._reference.poisoned_output())

    def _layout(self, function: Function, tuning: Mapping[str, Any]) -> Layout:
        """Shared by the arms that differ only in values that it does not take."""
        pack = function.load()
        key = function, repr({name: tuning[name] for name in parameters(pack) if name in tuning})
        if key not in self._layouts:
            made = bind(pack, {**self._values, **tuning})()
            if not isinstance(made, Layout | Mapping):
                raise WorkloadError(
                    f"{function.name}() must return a dict of inputs, or an orchestrator.Layout"
                )
            self._layouts[key] = made if isinstance(made, Layout) else Layout(made)
        return self._layouts[key]


def _warm_inputs(problem: Problem) -> list[str]:
    names = [problem.warm] if isinstance(problem.warm, str) else list(problem.warm)
    for name in (name for name in names if name not in problem.inputs):
        raise WorkloadError(f"warm: '{name}' is no input. {suggest(name, problem.inputs)}")
    return names
