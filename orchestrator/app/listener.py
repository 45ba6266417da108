"""How a sweep reaches whoever started it, while it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from orchestrator.analysis.source import Source
from orchestrator.analysis.tally import Tally
from orchestrator.engine.loop import Observer
from orchestrator.spec.config import Config


@dataclass(frozen=True)
class Listener:
    say: Callable[[str], None]
    progress: Callable[[Tally], AbstractContextManager[Observer]]
    show: Callable[[Source, Config], None] = lambda *_: None
    """Gets the result before the reports and MLflow are written, which takes seconds."""
    waits: bool = True
    """If not, the plots and MLflow may be left to the background."""
