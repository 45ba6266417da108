"""The runner behind each `runner:` name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name

from orchestrator.runners.interface import Runner
from orchestrator.spec.sweep import Sweep

# By name, so that a sweep imports only the runners that it uses.
RUNNER_TYPES = {
    "opencl": "orchestrator.runners.kernel.runner:KernelRunner",
    "python": "orchestrator.runners.kernel.runner:KernelRunner",
    "llama_bench": "orchestrator.runners.llama.runner:LlamaRunner",
    "command": "orchestrator.runners.command.runner:CommandRunner",
}


@contextmanager
def open_runners(sweep: Sweep, log_dir: Path) -> Iterator[dict[str, Runner]]:
    """The runner of each arm, by arm name. Arms of one type share an instance."""
    types = {arm.name: RUNNER_TYPES[arm.settings.runner] for arm in sweep.arms}
    with ExitStack() as stack:
        instances: dict[str, Runner] = {}
        for kind in dict.fromkeys(types.values()):
            instances[kind] = resolve_name(kind)(sweep, log_dir)
            stack.callback(instances[kind].close)
        yield {name: instances[kind] for name, kind in types.items()}
