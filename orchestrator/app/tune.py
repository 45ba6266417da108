"""The config that tunes a server: an ordinary sweep with `plan.search`."""

from typing import Any

from orchestrator.errors import UsageError
from orchestrator.spec.kinds import find_kind
from orchestrator.spec.origin import Origin
from orchestrator.spec.tuning import Goal

# Requests are long, so a job is one of them, and a block is short: each block narrows the interval.
_PLAN = {"search": True, "order": "random", "samples": 1, "min_time_s": 0, "precision": 0.02}
# A setting that takes this much of the budget for one request could never be confirmed.
_LONGEST_SHARE = 0.25
_SHORTEST_TIMEOUT_S = 10


def tune_config(
    defaults: dict[str, Any], goal: Goal, budget_s: float, origin: Origin
) -> dict[str, Any]:
    if (goal.max_kld is None) != (goal.text is None):
        raise UsageError(
            "--max-kld and --text go together: the first allows lossy settings, and the second is "
            "the text on which their loss is measured."
        )
    own = find_kind("llama_server", "tune").config_to_tune(goal, origin)
    times = {"budget_s": budget_s, "timeout_s": max(_LONGEST_SHARE * budget_s, _SHORTEST_TIMEOUT_S)}
    plan = defaults["plan"] | _PLAN | times | own["plan"]
    return defaults | own | {"name": "tune", "plan": plan}


def take_in_changes(config: dict[str, Any], proposed: dict[str, Any]) -> None:
    """Of the user's to a `tune_config`. Their `vary` is searched, and leaves the defaults alone."""
    if not isinstance(vary := config["vary"], dict):
        return
    is_changed = vary or config["backends"] != proposed["backends"]
    for name, backend in config["backends"].items():
        if isinstance(backend, dict) and isinstance(backend.get("vary"), dict):
            backend["vary"] |= vary
            # What it left out as the same as the defaults may now differ from them.
            if is_changed and backend.get("exclude") == proposed["backends"].get(name, {}).get(
                "exclude"
            ):
                backend.pop("exclude", None)
    config["vary"] = {}
