"""The last line of a program that times itself."""

from decimal import Decimal
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from orchestrator.spec.validation import Number, OneOrMore

Seconds = Annotated[OneOrMore[Annotated[Number, Field(gt=0)]], Field(min_length=1)]
_EXPECTED = '{"seconds": 0.012}, or lists under "samples" and "stages"'


class ReportError(Exception):
    pass


class Report(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    seconds: Seconds | None = None
    samples: Seconds | None = None
    stages: dict[str, Seconds] = Field(default_factory=dict, max_length=64)

    @model_validator(mode="after")
    def _has_a_whole(self) -> Self:
        lengths = {len(samples) for samples in self.stages.values()}
        if not (self.samples or self.seconds or len(lengths) == 1):
            raise ValueError("it holds no time for the whole")
        return self

    @property
    def whole(self) -> list[float]:
        """The sum of the stages, if nothing else is given."""
        return list(
            self.samples or self.seconds or map(sum, zip(*self.stages.values(), strict=True))
        )


def parse_report(stdout: str) -> Report:
    line = stdout.rstrip().rpartition("\n")[2].strip().removeprefix("\ufeff")
    try:
        return Report.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = " ".join([*map(str, fault["loc"][:2]), fault["msg"].lower()])
        raise ReportError(
            f"its last line should be like {_EXPECTED}, but is {line[-80:]!r} ({problem})"
        ) from None


def printed_resolution(samples: list[float]) -> float:
    """The last digit that the program printed: its timer is at least this coarse."""
    exponents = (Decimal(repr(sample)).as_tuple().exponent for sample in samples)
    return 10.0 ** min(int(exponent) for exponent in exponents)
