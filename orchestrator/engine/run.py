"""Starting or continuing a run directory, and measuring until the sweep is over."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.analysis.more_time import More
from orchestrator.analysis.tally import Tally
from orchestrator.engine import locks
from orchestrator.engine.builds import Unbuilt, built
from orchestrator.engine.device_watch import DeviceWatch
from orchestrator.engine.loop import Loop, Observer
from orchestrator.engine.resume import refuse_changes, reopen
from orchestrator.errors import UsageError
from orchestrator.journal.manifest import describe_run, write_start
from orchestrator.journal.records import Job, Manifest
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.runners.interface import Identity, Runner, faults_of, open_runners
from orchestrator.spec.backend import Backend
from orchestrator.spec.sweep import Sweep
from orchestrator.system.state import system_state
from orchestrator.vocabulary import Params


@dataclass(frozen=True)
class Run:
    sweep: Sweep
    directory: RunDirectory
    command: Sequence[str]
    say: Callable[[str], None]
    more: More | None = None
    system: dict[str, Any] | None = None
    """The machine's state, for one of many runs that share a probe."""

    @contextmanager
    def machine_to_itself(self) -> Iterator[None]:
        """Hold it for the reports too: drawing them would disturb whoever is next."""
        if self.directory.is_being_written():
            raise UsageError(f"{self.directory.path} is being measured by another process.")
        resources = frozenset[str]().union(*(arm.settings.resources() for arm in self.sweep.arms))
        for arm in (arm for arm in self.sweep.arms if arm.revision):  # its device is not known yet
            resources |= Backend.resources(arm.settings)
        with locks.hold(resources, self.directory.path, self.say):
            yield

    def measure(
        self,
        observer_of: Callable[[Tally], AbstractContextManager[Observer]],
        retry_failed: bool = False,
    ) -> None:
        directory = self.directory
        system = self.system or system_state(self.sweep.origin.directories[0])
        try:
            with self._provided() as (sweep, runners):
                identities, models = self._prepare(sweep, runners)
                now = describe_run(sweep, identities, models, system, self.command)
                with directory.open_journal() as journal:
                    tally = self._tally(now, retry_failed)
                    write_start(directory, tally.manifest, identities)
                    watch = DeviceWatch(sweep, tally, directory.log_dir, self.say)

                    def record(job: Job) -> None:
                        journal.append(self._without_secrets(job))

                    with closing(watch), observer_of(tally) as observer:
                        Loop(sweep, tally, runners, record, observer, watch).run()
        finally:
            self.sweep.redactor.files_under(directory.log_dir)

    @contextmanager
    def _provided(self) -> Iterator[tuple[Sweep, dict[str, Runner]]]:
        """The sweep once its revisions are built, and the runner of each arm."""
        log_dir = self.directory.log_dir
        with built(self.sweep, log_dir, self.say) as (sweep, failures):
            working = tuple(arm for arm in sweep.arms if arm.name not in failures)
            with open_runners(replace(sweep, arms=working), log_dir) as runners:
                yield sweep, runners | {name: Unbuilt(each) for name, each in failures.items()}

    def _prepare(
        self, sweep: Sweep, runners: Mapping[str, Runner]
    ) -> tuple[dict[str, Identity], dict[str, Params]]:
        """What identifies each arm, and each model."""
        identities, models = {}, {}
        for arm in sweep.arms:
            with faults_of(runners[arm.name], "identify", UsageError):
                identities[arm.name] = runners[arm.name].identify(arm)
        for runner in dict.fromkeys(runners.values()):
            with faults_of(runner, "provision", UsageError):
                models.update(runner.provision(self.say) or {})
        return identities, models

    def _tally(self, now: Manifest, retry_failed: bool) -> Tally:
        if not self.directory.manifest_file.exists():
            return Tally(now)
        tally = Tally(self.directory.read_manifest(), self.directory.read_jobs())
        refuse_changes(tally, now)
        reopen(tally, now, retry_failed, self.more)
        return tally

    def _without_secrets(self, job: Job) -> Job:
        if job.status == "ok" and not (job.caveats or job.user_command):
            return job
        texts = job.model_dump(include={"cause", "excerpt", "caveats", "user_command"})
        return job.model_copy(update=self.sweep.redactor.tree(texts))
