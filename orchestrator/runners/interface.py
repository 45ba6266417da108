"""The life of an arm: provided for once, then in every block set up, visited and torn down."""

import errno
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from orchestrator.errors import StoppedShortError, UsageError
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.order import Slot
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params

_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.EROFS)


@dataclass(frozen=True)
class Identity:
    """What an arm is made of, for the manifest."""

    facts: Params = field(default_factory=dict)
    """A sweep is resumed only if `device` and those that end in `sha256` are unchanged."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """Texts to keep in the run directory, by file name."""


class Runner:
    """Serves all of a sweep's arms that name it. docs/runner-kinds.md is the contract.

    Whatever goes wrong with an arm is an Outcome, not an exception.
    """

    slot = Slot(0, "")
    """The block and the round that are running, by which all arms can get the same inputs."""

    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        self.sweep = sweep
        self.log_dir = log_dir

    def identify(self, arm: Arm) -> Identity:
        """Called for each arm before anything else. May raise UsageError."""
        return Identity()

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        """Fetch or build what all blocks need. Returns what identifies each model, if any."""
        return {}

    def set_up(self, case: Case, arms: Sequence[Arm]) -> Mapping[str, Outcome]:
        """Make afresh all that lasts from one visit to the next.

        Returns, by name, the outcomes of the arms that failed. For one that worked, an outcome
        whose `warmup` has the seconds of a sample helps to choose the first block's rounds.
        """
        return {}

    def visit(self, case: Case, arm: Arm) -> Outcome:
        """One job: warm up and sample. After a failure the arm is torn down, and set up again."""
        raise NotImplementedError

    def visit_together(self, cases: Sequence[Case], arm: Arm) -> list[Outcome]:
        """For the cases of one group."""
        return [self.visit(case, arm) for case in cases]

    def sample(self, take: Callable[[], float]) -> Outcome:
        """Warms up and samples as the plan says. `take` executes once, and returns the seconds."""
        plan = self.sweep.plan
        sampling = Sampling(plan.job_warmup, plan.samples, plan.min_time_s)
        warmup = sampling.warm_up(take, time.monotonic)
        return Outcome(warmup=warmup, samples=sampling.measure(take, time.monotonic))

    def rest(self) -> None:
        """Another runner's arm is next, so nothing of this one may run until its next visit."""

    def tear_down(self, arms: Sequence[Arm]) -> None:
        """Free what `set_up` made. It may have failed."""

    def close(self) -> None:
        """End every process that this runner started. Also called after a signal."""


def is_machine_trouble(error: Exception) -> bool:
    """Such as a full disk, which is no arm's fault. A missing file may well be."""
    is_exhausted = isinstance(error, OSError) and error.errno in _EXHAUSTED
    return is_exhausted or isinstance(error, StoppedShortError)


@contextmanager
def faults_of(runner: object, step: str, raised_as: type[Exception]) -> Iterator[None]:
    """Names the runner, which may be another package's, in a step that concerns no single arm."""
    try:
        yield
    except (UsageError, StoppedShortError, OSError):
        raise
    except Exception as error:
        name = runner if isinstance(runner, str) else type(runner).__name__
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise raised_as(
            f"the runner {name} failed in {step}: {type(error).__name__}: {error} "
            f"({place.filename}, line {place.lineno})."
        ) from error


@contextmanager
def open_runners(sweep: Sweep, log_dir: Path) -> Iterator[dict[str, Runner]]:
    """The runner of each arm, by arm name."""
    with ExitStack() as stack:
        instances: dict[str, Runner] = {}
        names = {arm.name: arm.settings.runner_for(sweep.plan) for arm in sweep.arms}
        for name in dict.fromkeys(names.values()):
            with faults_of(name, "loading", UsageError):
                instances[name] = stack.enter_context(closing(resolve_name(name)(sweep, log_dir)))
        yield {arm: instances[name] for arm, name in names.items()}
