"""The last line of a program that times itself."""

import json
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
    metrics: object = None
    resolution: float = 0.0
    """The last digit that was printed: the program's timer is at least this coarse."""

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
        report = Report.model_validate_json(line)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = " ".join([*map(str, fault["loc"][:2]), fault["msg"].lower()])
        raise ReportError(
            f"its last line should be like {_EXPECTED}, but is {line[-80:]!r} ({problem})"
        ) from None
    return report.model_copy(update={"resolution": _last_digit(line)})


def _last_digit(line: str) -> float:
    """From the text, since 0.010000 and 0.01 are one float but not one timer."""
    printed = json.loads(line, parse_float=str, parse_int=str)
    times = [printed.get("seconds"), printed.get("samples"), *printed.get("stages", {}).values()]
    flat = [time for some in times if some for time in (some if isinstance(some, list) else [some])]
    return 10.0 ** min(int(Decimal(time).as_tuple().exponent) for time in flat)
