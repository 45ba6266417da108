"""What the backends of all runners have in common."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StringConstraints

from orchestrator.spec.config import Config, Name
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Settings, Text
from orchestrator.vocabulary import Params

VARY_ONE_BACKEND = "If it is for another backend, put the `vary` under that one."


def as_words(command: str | Sequence[str]) -> list[str]:
    """A line is split as a shell would split it."""
    return shlex.split(command) if isinstance(command, str) else list(command)


Words = Annotated[
    tuple[Text, ...], BeforeValidator(lambda raw: as_words(raw) if isinstance(raw, str) else raw)
]
Environment = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")], Text]


class Backend(Settings):
    runner: str
    label: Name | None = None

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        """The raw settings of the arm that takes these values of `vary`."""
        return raw | values

    @classmethod
    def with_spare_values_in(
        cls, table: str, raw: dict[str, Any], values: Params
    ) -> dict[str, Any]:
        """Like `with_values`, but a value that is no setting goes into the mapping `table`."""
        own = {key: value for key, value in values.items() if key in cls.model_fields}
        spare = {key: value for key, value in values.items() if key not in own}
        given = raw.get(table, {})
        return raw | own | {table: given | spare if isinstance(given, dict) else given}

    def applies_to(self, case: Params, config: Config) -> bool:
        return True

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        """Check the settings against the rest of the sweep, and make paths absolute."""
        return self
