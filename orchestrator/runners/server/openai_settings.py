"""The settings of `openai_server` backends."""

import re
import shutil
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.command.placeholders import (
    PLACEHOLDER,
    UnsafeValueError,
    fill,
    fill_words,
)
from orchestrator.runners.server.metrics import OF_REQUESTS
from orchestrator.runners.server.settings import ServerBackend
from orchestrator.spec.backend import VARY_ONE_BACKEND
from orchestrator.spec.commands import Command, Environment, as_words, check_command
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import JOULES_PER_TOKEN, LOAD_SECONDS, PEAK_MEMORY, PEAK_VRAM
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Text, Value
from orchestrator.system.resources import of_a_program
from orchestrator.vocabulary import Params, spell

# A shorter one would be found inside innocent words, so it could not be kept out of the files.
_KEY = re.compile(r"""(?![${"'])[!-~]{6,}""")
_OF_A_PROCESS = (PEAK_MEMORY, PEAK_VRAM, LOAD_SECONDS, JOULES_PER_TOKEN)


class OpenAIBackend(ServerBackend):
    METRICS = (*OF_REQUESTS, *_OF_A_PROCESS)

    url: Text
    model: Text | None = None
    """The name under which the server knows it."""
    api_key: Text | None = Field(default=None, repr=False)
    argv: Command | None = None
    cwd: Text | None = None
    env: Environment = Field(default_factory=dict)
    variables: dict[Text, Value] = Field(default_factory=dict)

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        if "api_key" in values:
            raise UsageError("vary.api_key: it would be in the arms' names. Use two backends.")
        return cls.with_spare_values_in("variables", raw, values)

    @property
    def placeholders(self) -> set[str]:
        return set(PLACEHOLDER.findall(str((self.argv, *self.env.values()))))

    @property
    def takes_case_model(self) -> bool:
        return self.model is None and "model" in self.placeholders

    def own_values(self) -> Params:
        return self.variables

    def has_metric(self, name: str) -> bool:
        needs_process = any(metric.name == name for metric in _OF_A_PROCESS)
        return super().has_metric(name) and not (needs_process and self.argv is None)

    def resources(self) -> frozenset[str]:
        return of_a_program(self.env)

    def missing_programs(self) -> Iterable[str]:
        names = as_words(self.argv or ())[:1]
        return [n for n in names if "/" not in n and not shutil.which(n, path=self.env.get("PATH"))]

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        self.check(where)
        self._check_url(where)
        if self.api_key and not _KEY.fullmatch(self.api_key):
            raise UsageError(
                f"{where}.api_key: it should be 6 or more characters, with no space or line end. "
                "Write ${oc.env:NAME} to take it from the environment, or leave it out if the "
                "server needs none."
            )
        for name in self.variables.keys() - self.placeholders:
            hint = suggest(name, [*type(self).model_fields, *self.placeholders])
            raise UsageError(
                f"{where}: '{name}' is neither a setting nor used as {{{name}}} in `argv`. {hint} "
                f"{VARY_ONE_BACKEND}"
            )
        if self.argv is not None:
            check_command(self.argv, shell=False, where=f"{where}.argv")
            try:
                self.command({})
            except UnsafeValueError as error:
                raise UsageError(f"{where}.argv: {error}") from None
        is_chat = urlsplit(self.url).path.rstrip("/").endswith("/chat/completions")
        if (cwd := origin.find(self.cwd or ".")) is None or not cwd.is_dir():
            raise UsageError(f"{where}.cwd: there is no directory '{self.cwd}'.")
        own = {"chat": self.chat or is_chat, "cwd": self.argv and str(cwd)}
        return self.model_copy(update=own)

    def command(self, values: Params) -> tuple[list[str], dict[str, str]]:
        """The words and the environment."""
        values = self.variables | values | ({"model": self.model} if self.model else {})
        spelt = {name: spell(value) for name, value in values.items()}
        env = {name: fill(text, spelt) for name, text in self.env.items()}
        return fill_words(as_words(self.argv or ()), spelt), env

    def _check_url(self, where: str) -> None:
        if ("{port}" in self.url) != ("port" in self.placeholders):
            raise UsageError(f"{where}: {{port}} must be in both `url` and `argv`, or in neither.")
        try:
            parts = urlsplit(fill(self.url, {"port": "1"}))
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError(f"{where}.url: it should be such as http://127.0.0.1:8000/v1.")
