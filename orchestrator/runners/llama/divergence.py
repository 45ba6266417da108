"""How far a model's predictions of a text are from a reference's, by llama-perplexity."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from orchestrator.errors import UsageError
from orchestrator.llama_output.failures import classify
from orchestrator.runners.llama import perplexity
from orchestrator.runners.llama.fetch import fingerprint
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.processes.spawner import Execution
from orchestrator.runners.watch import stamp_of

_TRIES = 5
_TOO_SHORT = re.compile(r"you need at least (\d+) tokens")
_WHY_NOT_LOADED = re.compile(r"error loading model: .*|^error: .*", re.MULTILINE)


class DivergenceError(Exception):
    """Its message is a clause."""


@dataclass(frozen=True)
class Predictor:
    """A model with its settings, on a build."""

    model: Path
    settings: LlamaBackend
    run: Callable[[list[str]], Execution]
    """Runs the build's llama-perplexity with these arguments."""
    help_text: str
    build_sha256: str | None

    @property
    def identity(self) -> list[object] | None:
        """All that its predictions depend on, if this host can tell."""
        if not (self.build_sha256 and (ends := fingerprint(self.model))):
            return None
        lossy = perplexity.lossy_arguments(self.settings)
        stamps = [stamp_of(Path(word))[1:3] for word in (str(self.model), *lossy)]
        return [self.build_sha256, ends, lossy, stamps, sorted(self.settings.env.items())]


class Divergences:
    """From one reference. Answers are cached for good, and its large logits only while it lasts."""

    def __init__(
        self, reference: Predictor, text: str, context: int, chunks: int, folder: Path
    ) -> None:
        self._reference, self._text, self._folder = reference, text, folder
        self._context, self._chunks = context, chunks
        self._logits = folder / "logits"
        self._failure: DivergenceError | None = None

    def cached(self, candidate: Predictor) -> dict[str, float] | None:
        with suppress(OSError, ValueError, AttributeError, TypeError):
            if file := self._cache_file(candidate):
                return {name: float(value) for name, value in json.loads(file.read_text()).items()}
        return None

    def measure(self, candidate: Predictor) -> dict[str, float]:
        """Figures by name. Raises DivergenceError, or UsageError if the text is at fault."""
        # It does not flush its output at exit, and often loses the summary and the last chunk's
        # row. So it gets a spare chunk, and the row before that is read.
        chunks = (perplexity.chunks_in(self._logits) or self._write_logits()) - 1
        # Without the last flag, the logits would be overwritten.
        words = ["--kl-divergence-base", str(self._logits), "--kl-divergence"]
        for _ in range(_TRIES):
            done = self._run(candidate, words)
            if "inconsistent vocabulary" in done.stderr:  # it prints figures even so
                raise DivergenceError("its vocabulary is not that of the reference")
            if done.exit_code != 0 or re.search(r"(nan|inf) ±", done.stdout):
                break
            if figures := perplexity.figures_after(chunks, done.stdout):
                figures["kl_tokens"] = chunks * perplexity.scored_in_a_chunk(self._context)
                if file := self._cache_file(candidate):
                    (self._folder / "answer").write_text(json.dumps(figures))
                    (self._folder / "answer").replace(file)
                return figures
        raise DivergenceError(_why(done, "printed no finite KL divergence"))

    def _write_logits(self) -> int:
        if self._failure is None:
            (text := self._folder / "text.txt").write_text(self._text, encoding="utf-8")
            words = ["-f", str(text), "--chunks", str(self._chunks + 1)]
            done = self._run(self._reference, [*words, "--kl-divergence-base", str(self._logits)])
            if chunks := perplexity.chunks_in(self._logits):
                return chunks
            # The message can be lost, but only then does the file end after its first 12 bytes.
            if _TOO_SHORT.search(done.stderr) or (
                done.exit_code == 0 and stamp_of(self._logits)[1:2] == (12,)
            ):
                raise UsageError(
                    f"quality.text: it has fewer than {2 * self._context:,} tokens, which is twice "
                    "quality.context. Give a longer text."
                )
            why = _why(done, f"left no whole file in {self._folder.parent}; is that disk full?")
            self._failure = DivergenceError(f"on the reference, {why}")
        raise self._failure

    def _run(self, predictor: Predictor, words: list[str]) -> Execution:
        # A larger batch would take several chunks at once, and gigabytes for their logits.
        sizes = ["-c", str(self._context), "-b", str(self._context)]
        settings = perplexity.other_arguments(predictor.settings, predictor.help_text)
        lossy = perplexity.lossy_arguments(predictor.settings)
        return predictor.run(["-m", str(predictor.model), *sizes, *settings, *lossy, *words])

    def _cache_file(self, candidate: Predictor) -> Path | None:
        sides = [self._reference.identity, candidate.identity]
        question = json.dumps([sides, self._text, self._context, self._chunks])
        name = f"{hashlib.sha256(question.encode()).hexdigest()[:32]}.json"
        return self._folder.parent / name if all(sides) else None


@contextmanager
def divergences_from(
    reference: Predictor, text: str, context: int, chunks: int
) -> Iterator[Divergences]:
    cache = user_cache_path("orchestrator") / "divergence"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        yield Divergences(reference, text, context, chunks, Path(folder))


def _why(done: Execution, otherwise: str) -> str:
    if done.exit_code == 0:
        return f"llama-perplexity {otherwise}"
    if reason := _WHY_NOT_LOADED.search(done.stderr):
        return f"llama-perplexity says: {reason[0]}"
    failure = classify(done.stderr, has_rows=False, exit_code=done.exit_code)
    return (
        f"llama-perplexity failed: {failure.cause if failure and done.exit_code else done.ending}"
    )
