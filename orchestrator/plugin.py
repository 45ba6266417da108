"""What another package needs to add a runner kind. docs/runner-kinds.md is the contract."""

from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.backend import Backend
from orchestrator.spec.metrics import Metric

__all__ = ["Backend", "Identity", "Metric", "Outcome", "Runner"]
