"""The runner behind each `runner:` name."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from orchestrator.runners.interface import Runner
from orchestrator.runners.kernel.runner import KernelRunner
from orchestrator.spec.sweep import Sweep

RunnerType = Callable[[Sweep, Path], Runner]
RUNNER_TYPES: dict[str, RunnerType] = {"opencl": KernelRunner, "python": KernelRunner}


@contextmanager
def open_runners(sweep: Sweep, log_dir: Path) -> Iterator[dict[str, Runner]]:
    """The runner of each arm, by arm name. Arms of one type share an instance."""
    types = {arm.name: RUNNER_TYPES[arm.settings.runner] for arm in sweep.arms}
    with ExitStack() as stack:
        instances = {}
        for kind in dict.fromkeys(types.values()):
            instances[kind] = kind(sweep, log_dir)
            stack.callback(instances[kind].close)
        yield {name: instances[kind] for name, kind in types.items()}
