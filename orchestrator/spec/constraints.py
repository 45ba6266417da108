"""A backend's `constraints`: which of its varied values go together, and with which cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import AfterValidator

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.validation import Text
from orchestrator.vocabulary import Params, Scalar
from orchestrator.workloads.expressions import names_in, value_of


def _checked(expression: str) -> str:
    names_in(expression)
    return expression


Expression = Annotated[Text, AfterValidator(_checked)]


@dataclass(frozen=True)
class Constraints:
    """Those of one arm."""

    expressions: tuple[str, ...] = ()
    values: Params = field(default_factory=dict)
    where: str = ""

    @classmethod
    def of(
        cls, expressions: tuple[str, ...], raw: Mapping[str, Any], varied: Params, where: str
    ) -> Self:
        """They can name the backend's own values, also those in a table such as `defines`."""
        tables = [*(value for value in raw.values() if isinstance(value, Mapping)), raw]
        own = {
            k: value for each in tables for k, value in each.items() if isinstance(value, Scalar)
        }
        return cls(expressions, own | varied, f"{where}.constraints")

    def unmet(self, case: Params) -> str | None:
        """The first that is false. One that needs a key which this case lacks is passed over."""
        values = case | self.values
        for expression in (each for each in self.expressions if names_in(each) <= values.keys()):
            try:
                is_met = value_of(expression, values)
            except ValueError as error:
                raise UsageError(f"{self.where}: {error}.") from None
            if not isinstance(is_met, bool):  # `TILE % GROUP` would mean the opposite
                raise UsageError(
                    f"{self.where}: '{expression}' is neither true nor false. Compare it with "
                    "something, as in TILE % GROUP == 0."
                )
            if not is_met:
                return expression
        return None

    def allow(self, case: Params) -> bool:
        known = case | self.values
        for name in (name for each in self.expressions for name in names_in(each) - known.keys()):
            raise UsageError(
                f"{self.where}: '{name}' is no value of the backend and no key of the case. "
                f"{suggest(name, known)} A word goes in quotes."
            )
        return self.unmet(case) is None
