"""Times any command."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from orchestrator.errors import UsageError
from orchestrator.runners.command.job import CommandJob, Recipe
from orchestrator.runners.command.placeholders import fill
from orchestrator.runners.command.program_watch import ProgramWatch
from orchestrator.runners.command.programs import is_compound, is_the_systems, named_files
from orchestrator.runners.command.settings import CommandBackend
from orchestrator.runners.command.setups import SETUP_HOOKS, Setups
from orchestrator.runners.command.unused import Unused
from orchestrator.runners.files import digest_of, log_stem
from orchestrator.runners.hooks import HOOKS, JobFailedError
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Program, Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.commands import as_words
from orchestrator.spec.plan import Plan
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import describe

_LONGEST_REPORT_BYTES = 4 * 2**20
_SHOWN = {"inherit": {1: 1, 2: 2}, "stderr": {1: 2, 2: 2}}


class CommandRunner(Runner):
    SPAWNER: ClassVar[type[Spawner]] = Spawner

    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._environment = dict(os.environ)
        shows = any(getattr(arm.settings, "output", None) == "inherit" for arm in sweep.arms)
        self._spawner = self.SPAWNER(sweep.redactor.secrets, shows_output=shows)
        self._setups = Setups(Spawner(sweep.redactor.secrets, shows_output=shows))
        self._case: Case | None = None
        self._recipes: dict[str, Recipe] = {}
        self._warm: set[str] = set()
        self._unused = Unused(sweep)
        self._watch = ProgramWatch(self._spawner)

    def identify(self, arm: Arm) -> Identity:
        """By the programs and scripts that it names, unless a hook may build them."""
        settings = _settings(arm)
        files: dict[Path, None] = {}
        watched: set[Path] = set()
        may_build = False
        for case in self.sweep.cases:
            if case.has_arm(arm.name):
                recipe = self._new_recipe(case, arm)
                watched.update(self._watch.add((case.key, arm.name), recipe))
                may_build |= is_compound(recipe.argv)
            if settings.prepare is None and settings.setup is None:
                files.update(dict.fromkeys(self._named_files(settings, case)))
        if may_build and arm.revision:  # by its shell alone, all revisions would look alike
            return Identity({})
        readable = [path for path in files if os.access(path, os.R_OK) and path.is_file()]
        others = sorted(path for path in watched - files.keys() if not is_the_systems(path))
        groups = {"binary_sha256": readable, "other_programs_sha256": others}
        return Identity({key: digest_of(paths) for key, paths in groups.items() if paths})

    def visit(self, case: Case, arm: Arm) -> Outcome:
        try:
            outcome = self._visit(case, arm)
        except JobFailedError as failure:
            return failure.outcome
        return replace(outcome, caveats=outcome.caveats | self._unused.caveats(arm))

    def close(self) -> None:
        self._spawner.close()
        self._setups.close(is_interrupted=isinstance(sys.exception(), SystemExit))

    def _visit(self, case: Case, arm: Arm) -> Outcome:
        self._run_setup(case, arm)
        recipe = self._recipe(case, arm)
        return self._watch.visit((case.key, arm.name), recipe, partial(self._warm_job, recipe, arm))

    def _run_setup(self, case: Case, arm: Arm) -> None:
        if self._setups.switch_to(arm.name, self._recipe(case, arm).setup_hooks):
            self._watch.forget()
            self._warm.discard(arm.name)

    def _warm_job(self, recipe: Recipe, arm: Arm) -> Outcome:
        plan = self.sweep.plan
        if plan.warmup != "once" or arm.name in self._warm:
            return self._job(recipe, plan)
        # A whole job, so that `prepare` also runs before the first execution that counts.
        rehearsed = {"samples": _settings(arm).first_warmups or 1, "min_time_s": 0}
        rehearsal = self._job(recipe, plan.model_copy(update=rehearsed))
        if rehearsal.status != "ok":
            return rehearsal
        self._warm.add(arm.name)
        return replace(self._job(recipe, plan), warmup=rehearsal.samples)

    def _job(self, recipe: Recipe, plan: Plan) -> Outcome:
        outcome = CommandJob(self._spawner, recipe, plan).run()
        self._spawner.end_job()
        return outcome

    def _named_files(self, settings: CommandBackend, case: Case) -> list[Path]:
        env = self._environment | settings.environment(case.params)
        with suppress(ValueError):  # a line that only a shell can split
            line = as_words(settings.pasted(settings.argv, case.params))
            words = [fill(word, settings.values(case.params)) for word in line]
            return list(named_files(words, env, settings.directory))
        return []

    def _recipe(self, case: Case, arm: Arm) -> Recipe:
        if case is not self._case:
            self.log_dir.mkdir(parents=True, exist_ok=True)
            self._case, self._recipes, self._warm = case, {}, set()
        if arm.name not in self._recipes:
            self._recipes[arm.name] = self._new_recipe(case, arm)
        return self._recipes[arm.name]

    def _new_recipe(self, case: Case, arm: Arm) -> Recipe:
        settings = _settings(arm)
        log = self.log_dir / log_stem(describe(case.params), arm.name)
        stdout_log = Path(f"{log}.stdout.log") if settings.output == "log" else None
        is_reported = settings.timing == "reported"
        commands = {}
        for key, command in settings.commands.items():
            try:
                commands[key] = settings.words(command, case.params)
            except ValueError as error:
                message = f"backends.{arm.backend}.{key}: {error}"
                raise UsageError(self.sweep.redactor.text(message)) from None
        env = self._environment | settings.environment(case.params)
        stderr, shown = Capture(Path(f"{log}.stderr.log")), _SHOWN.get(settings.output, {})
        hook = Program([], env, settings.directory, self.sweep.plan.timeout_s, None, stderr)
        hooks = {name: commands[name] for name in HOOKS if name in commands}
        return Recipe(
            argv=commands["argv"],
            hooks=hooks,
            hooks_each_execution=settings.hooks_around == "execution" and bool(hooks),
            env=env,
            cwd=settings.directory,
            stdout=Capture(stdout_log, _LONGEST_REPORT_BYTES)
            if is_reported or settings.output in ("log", "pipe")
            else None,
            stderr=stderr,
            is_reported=is_reported,
            waits_for_leftovers=settings.leftovers == "wait",
            setup_hooks={
                name: replace(hook, argv=commands[name], shown=shown)
                for name in SETUP_HOOKS
                if name in commands
            },
            stdin=settings.stdin or os.devnull,
            shown=shown,
            exit_codes=settings.exit_codes,
        )


def _settings(arm: Arm) -> CommandBackend:
    assert isinstance(arm.settings, CommandBackend)
    return arm.settings
