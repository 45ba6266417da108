"""What the backends of all runners have in common."""

from typing import Any, Self

from orchestrator.spec.config import Config, Name
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Settings
from orchestrator.vocabulary import Params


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

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        """Check the settings against the rest of the sweep, and make paths absolute."""
        return self
