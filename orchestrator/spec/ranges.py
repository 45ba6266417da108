"""`range(START, STOP, STEP)` in `grid` and `vary`, with the meaning that it has in Hydra."""

import math
import re
from decimal import Decimal

_MOST_STEPS = 10_000
_NAMES = ("start", "stop", "step")
_ARGUMENT = r"\s*(?:(start|stop|step)\s*=\s*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*"
RANGE = re.compile(rf"range\({_ARGUMENT}(?:,{_ARGUMENT}){{0,2}}\)")


def expand_range(value: object) -> object:
    """Anything else is left as it is."""
    if not (isinstance(value, str) and RANGE.fullmatch(value)):
        return value
    found = re.findall(_ARGUMENT, value)
    given = {name or place: text for place, (name, text) in zip(_NAMES, found, strict=False)}
    if len(found) == 1:
        given = {"stop": found[0][1]}
    if "stop" not in given or len(given) < len(found):
        raise ValueError(f"{value} should be range(START, STOP, STEP).")
    texts = {"start": "0", "step": "1"} | given
    kind = int if all(re.fullmatch(r"[-+]?\d+", text) for text in texts.values()) else float
    try:
        return [kind(each) for each in steps(*(Decimal(texts[name]) for name in _NAMES))]
    except ValueError as error:
        raise ValueError(f"{value}: {error}.") from None


def steps(start: Decimal, stop: Decimal, step: Decimal, *, last: bool = False) -> list[Decimal]:
    """With `last`, `stop` may be among them. Raises ValueError."""
    if not (step and all(each.is_finite() for each in (start, stop, step))):
        raise ValueError("it needs finite numbers, and a step other than 0")
    span = max(min((stop - start) / step, Decimal(_MOST_STEPS + 1)), Decimal(-1))
    count = math.floor(span) + 1 if last else math.ceil(span)
    if not 0 < count <= _MOST_STEPS:
        raise ValueError("it has no values" if count < 1 else f"it has over {_MOST_STEPS:,} values")
    return [start, *(start + number * step for number in range(1, count))]
