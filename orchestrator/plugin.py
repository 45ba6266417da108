"""What another package needs to add a runner kind. docs/runner-kinds.md is the contract."""

from orchestrator.errors import UsageError
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import SECONDS, Metric

__all__ = [
    "SECONDS",
    "Arm",
    "Backend",
    "Case",
    "Identity",
    "Metric",
    "Outcome",
    "Runner",
    "UsageError",
]
