"""What each arm of a sweep loses in quality, measured before anything is timed."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import POOR_REFERENCE
from orchestrator.runners.files import log_stem
from orchestrator.runners.llama.build import LONGEST_HELP_S, hash_build
from orchestrator.runners.llama.cases import settings_on
from orchestrator.runners.llama.divergence import DivergenceError, Predictor, divergences_from
from orchestrator.runners.llama.model_files import ModelFiles
from orchestrator.runners.llama.models import size_of
from orchestrator.runners.llama.perplexity import UNQUANTISED_BITS, cache_bits, lossy_arguments
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.llama.text_file import read_text
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution, Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import KL_DIVERGENCE
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params

_PROGRAM = "llama-perplexity"
_MOST_CHARACTERS_A_TOKEN = 16
_SAME_SIZE = 1.02
_UNUSED = {"no_divergence": "quality.text is not used: no arm has other weights or cache types."}
_MORE_PRECISE = {
    POOR_REFERENCE: "its model or its cache is larger than the reference's, so its KL divergence "
    "is a difference, and may be no loss. Make it the `baseline`."
}


class _Variant(NamedTuple):
    """What decides an arm's predictions."""

    model: str
    lossy: tuple[str, ...]
    build: tuple[object, ...]


class Quality:
    """Does nothing without `quality.text`. Its figures go into every job, and so the journal."""

    def __init__(self, sweep: Sweep, models: ModelFiles, spawner: Spawner, log_dir: Path) -> None:
        self._sweep, self._models, self._spawner, self._log_dir = sweep, models, spawner, log_dir
        self._asked = sweep.config.quality
        self._arms = [arm for arm in sweep.arms if isinstance(arm.settings, LlamaBackend)]
        self._programs: dict[object, tuple[str, str, str | None]] = {}
        self._found: dict[tuple[_Variant, _Variant], Outcome] = {}
        """By the reference and the arm: only facts and caveats."""

    def identity(self) -> Params:
        """For the identity of each arm."""
        if self._asked.text is None:
            return {}
        named = self._asked.reference
        return {
            "quality_text_sha256": hashlib.sha256(self._text.encode()).hexdigest(),
            "quality_reference": self._models.name_of(named) if named else self._arms[0].label,
        }

    def measure(self, arms: Sequence[Arm], say: Callable[[str], None]) -> None:
        """Once the models are on disk."""
        due: dict[_Variant, tuple[LlamaBackend, dict[_Variant, tuple[Arm, LlamaBackend]]]] = {}
        for case, arm in self._cells(arms):
            reference, own = self._sides(case, arm)
            if _is_lossy(own, reference):
                _, candidates = due.setdefault(_variant(reference), (reference, {}))
                candidates.setdefault(_variant(own), (arm, own))
        for key, (reference, candidates) in due.items():
            sizes = self._asked.context, self._asked.chunks
            with divergences_from(self._predictor(reference), self._text, *sizes) as divergences:
                for variant, (arm, settings) in candidates.items():
                    candidate = self._predictor(settings)
                    try:
                        if (facts := divergences.cached(candidate)) is None:
                            say(f"Measuring the KL divergence of {arm.label}, once.")
                            facts = divergences.measure(candidate)
                        caveats = self._doubts(settings, reference)
                        self._found[key, variant] = Outcome(facts=facts, caveats=caveats)
                    except DivergenceError as error:
                        caveats = {"no_divergence": f"it has no KL divergence: {error}."}
                        self._found[key, variant] = Outcome(caveats=caveats)

    def added_to(self, outcome: Outcome, case: Case, arm: Arm) -> Outcome:
        if self._asked.text is None or outcome.status != "ok":
            return outcome
        reference, own = self._sides(case, arm)
        found = Outcome(facts={KL_DIVERGENCE.name: 0.0}, caveats={} if self._is_used else _UNUSED)
        if _is_lossy(own, reference):
            found = self._found[_variant(reference), _variant(own)]
        facts, caveats = outcome.facts | found.facts, outcome.caveats | found.caveats
        return replace(outcome, facts=facts, caveats=caveats)

    @cached_property
    def _text(self) -> str:
        """As much of it as can be scored."""
        path, tokens = Path(str(self._asked.text)), self._asked.context * (self._asked.chunks + 1)
        if not (text := read_text(path, "quality.text", _MOST_CHARACTERS_A_TOKEN * tokens)).strip():
            raise UsageError(f"quality.text: {path} is empty.")
        return text

    @cached_property
    def _is_used(self) -> bool:
        return any(_is_lossy(*self._sides(*cell)) for cell in self._cells(self._arms))

    def _cells(self, arms: Sequence[Arm]) -> Iterator[tuple[Case, Arm]]:
        cases = self._sweep.cases if self._asked.text else ()
        return ((case, arm) for case in cases for arm in arms if case.has_arm(arm.name))

    def _sides(self, case: Case, arm: Arm) -> tuple[LlamaBackend, LlamaBackend]:
        """The reference and the arm, each with its model."""
        reference, own = settings_on(case, self._arms[0]), settings_on(case, arm)
        if named := self._asked.reference:
            words = (*reference.extra_args, "-ctk", "f16", "-ctv", "f16")
            reference = reference.model_copy(update={"model": named, "extra_args": words})
        return reference, own

    def _doubts(self, own: LlamaBackend, reference: LlamaBackend) -> dict[str, str]:
        ours, theirs = (
            [size_of(self._models.paths[str(side.model)]), *cache_bits(side)]
            for side in (own, reference)
        )
        is_larger = any(a > _SAME_SIZE * b for a, b in zip(ours, theirs, strict=True))
        return _MORE_PRECISE if is_larger else {}

    def _predictor(self, settings: LlamaBackend) -> Predictor:
        place = Wrapped(self._spawner, settings, self._sweep.origin.directories[0])
        if (build := _variant(settings).build) not in self._programs:
            self._programs[build] = _inspect(place, settings.binary)
        program, help_text, sha256 = self._programs[build]

        def run(words: list[str]) -> Execution:
            self._log_dir.mkdir(parents=True, exist_ok=True)
            count = len(list(self._log_dir.glob("quality-*.argv.txt"))) + 1
            log = self._log_dir / f"quality-{count:03}-{log_stem(str(settings.model))}"
            line = shlex.join(self._sweep.redactor.tree([program, *words]))
            Path(f"{log}.argv.txt").write_text(line + "\n", encoding="utf-8")
            timeout_s = self._sweep.plan.timeout_s * self._asked.chunks
            return place.run([program, *words], timeout_s, log, stdout_name="stdout.txt")

        return Predictor(
            Path(self._models.paths[str(settings.model)]), settings, run, help_text, sha256
        )


def _variant(settings: LlamaBackend) -> _Variant:
    build = str(Path(settings.binary).parent), settings.wrapper, tuple(settings.env.items())
    return _Variant(str(settings.model), lossy_arguments(settings), build)


def _is_lossy(own: LlamaBackend, reference: LlamaBackend) -> bool:
    """A build can be told through its environment how to quantise a cache."""
    is_told = own.env != reference.env and min(cache_bits(own)) < UNQUANTISED_BITS
    return is_told or _variant(own)[:2] != _variant(reference)[:2]


def _inspect(place: Wrapped, binary: str) -> tuple[str, str, str | None]:
    """The program of the binary's build, its help, and the build's hash."""
    program = re.sub(r"[^/]*$", _PROGRAM, binary, count=1)
    helped = place.run([program, "--help"], LONGEST_HELP_S)
    if "--kl-divergence" not in (help_text := helped.stdout + helped.stderr):
        raise UsageError(
            f"quality.text: it needs {_PROGRAM} beside {binary}, but `{program} --help` does not "
            f"list --kl-divergence: {helped.ending}."
        )
    sha256 = hash_build(place, program).facts.get("build_sha256")
    return program, help_text, None if sha256 is None else str(sha256)
