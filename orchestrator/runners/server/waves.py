"""The requests that make one sample.

A made-up prompt is random letters between spaces, each of which is one token to any tokenizer. So
its length is exact on every server, also on those that take no token numbers.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from string import ascii_lowercase

from orchestrator.runners.server.cases import Load

LEAD = 6
"""The letters that set a prompt apart from every other, so that no cache holds it."""


@dataclass(frozen=True)
class Wave:
    prompts: list[str]
    n_gen: int
    concurrency: int
    starts: Sequence[float] = ()
    """At a rate: when each is sent, whether or not the others have been answered."""


def letters(count: int, generator: random.Random) -> list[str]:
    return generator.choices(ascii_lowercase, k=count)


@dataclass(frozen=True)
class Traffic:
    """One arm's requests on one case."""

    load: Load
    overhead: int
    """The tokens that the server adds to every prompt: a first token, or a chat template."""
    prefix_seed: str
    own_prompts: Sequence[str] = ()
    leads_own_prompts: bool = False
    is_shared: bool = False
    """Whether the server may have had these requests, from another arm or an earlier sweep."""

    @property
    def depth(self) -> int:
        """The tokens in front of the timed ones."""
        return max(self.load.n_depth, self.overhead)

    @property
    def fresh(self) -> int:
        """The letters that follow them."""
        return max(self.load.n_prompt - (0 if self.load.n_depth else self.overhead), 1)

    def wave(self, seed: str) -> Wave:
        load, generator = self.load, random.Random(seed)
        starts = []
        if load.rate:
            # Given their number, the arrivals of a Poisson process are uniform.
            moments = (generator.uniform(0, load.count / load.rate) for _ in range(load.count - 1))
            starts = [0.0, *sorted(moments)]
        if self.own_prompts:
            drawn = generator.sample(self.own_prompts, min(load.count, len(self.own_prompts)))
            prompts = list(islice(cycle(drawn), load.count))
            if self.leads_own_prompts:
                prompts = [
                    f"{' '.join(self._lead(LEAD, seed, n))}\n{p}" for n, p in enumerate(prompts)
                ]
        else:
            prefix = letters(self.depth - self.overhead, random.Random(self.prefix_seed))
            prompts = [" ".join([*prefix, *self._letters(seed, n)]) for n in range(load.count)]
        return Wave(prompts, max(load.n_gen, 1), load.streams, starts)

    def _letters(self, seed: str, number: int) -> list[str]:
        lead = self._lead(min(LEAD, self.fresh), seed, number)
        return [*lead, *letters(self.fresh - len(lead), random.Random(f"{seed}/{number}"))]

    def _lead(self, count: int, seed: str, number: int) -> list[str]:
        return letters(count, random.Random(None if self.is_shared else f"{seed}/{number}/lead"))
