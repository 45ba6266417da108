"""What tells arms apart in every plot."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

PALETTE = ("#3d4551", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8f8420")
"""Okabe and Ito's, which stay apart in each kind of colour blindness. The style sheet has them
as `--arm0` and so on, for each theme."""
_MARKERS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("<", "◀"), (">", "▶"))


@dataclass(frozen=True)
class Look:
    name: str
    shade: int
    """Its place in the palette."""
    marker: str
    symbol: str
    """The marker as a character, for a legend."""
    is_earlier: bool = False
    """The side of a comparison that came first."""

    @property
    def colour(self) -> str:
        return PALETTE[self.shade]


def looks(names: Mapping[str, str]) -> dict[str, Look]:
    """By arm, from each arm and its display name."""
    return {
        arm: Look(name, index % len(PALETTE), *_MARKERS[index % len(_MARKERS)])
        for index, (arm, name) in enumerate(names.items())
    }


def set_apart(looks: Mapping[str, Look], charts: Sequence[Container[str]]) -> dict[str, Look]:
    """With more arms than colours, one takes another where its own is in use in a chart of its."""
    found: dict[str, Look] = {}
    for arm, look in looks.items():
        own = [chart for chart in charts if arm in chart]
        taken = {
            other.shade
            for name, other in found.items()
            if other.marker == look.marker or any(name in chart for chart in own)
        }
        free = (shade for shade in (look.shade, *range(len(PALETTE))) if shade not in taken)
        found[arm] = replace(look, shade=next(free, look.shade))
    return found
