"""Settings that a user gave and that change nothing, so that `same` would mislead."""

from collections.abc import Iterable, Iterator

from orchestrator.spec.sweep import Sweep


def as_caveats(remarks: Iterable[str]) -> dict[str, str]:
    text = " ".join(remarks)
    return {"no_effect": text} if text else {}


def kernel_settings(
    sweep: Sweep, runner: str, *, takes_threads: bool, takes_text: bool = False
) -> Iterator[str]:
    """The sweep's own keys, unless it has arms of another kind that they may be meant for."""
    given = {
        "threads": sweep.config.threads is not None and not takes_threads,
        "cache": sweep.config.cache != "cold",
        "quality.text": sweep.config.quality.text is not None and not takes_text,
        "plan.launches": sweep.plan.launches != "auto",
    }
    keys = [key for key, is_given in given.items() if is_given]
    if keys and all(arm.settings.runner == runner for arm in sweep.arms):
        yield f"the runner {runner} makes no use of {' or '.join(keys)}."
