"""What a sweep would do."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from orchestrator.errors import UsageError
from orchestrator.schedule.blocks import fixed_rounds, group_order, job_count_range, slots
from orchestrator.spec.arms import Arm, ruled_out
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import describe

_MOST_LISTED = 100
_CASES_SHOWN = 3
_BLOCKS_SHOWN = 3


def render_plan(sweep: Sweep) -> str:
    plan = sweep.plan
    arms = sweep.arms
    letters = {
        arm.name: ascii_uppercase[index] if len(arms) <= len(ascii_uppercase) else f"#{index + 1}"
        for index, arm in enumerate(arms)
    }
    arm_lines = [
        f"{letters[arm.name]}  {arm.name} ({arm.settings.runner}){_revision_of(arm)}"
        for arm in arms
    ]
    stands_in = arms[0].name != sweep.baseline
    arm_lines[0] += (
        f", standing in for the baseline {sweep.baseline}" if stands_in else ", baseline"
    )
    cases = [case.params for case in sweep.cases]
    fewest, most = job_count_range(sweep)
    budget = "no budget" if plan.budget_s is None else f"no new block after {plan.budget_s:g} s"
    times_rounds = ", times the rounds that are chosen for each block" * (plan.rounds == "auto")
    lines = [
        f"Sweep {sweep.config.name}, seed {sweep.seed} (a dry run: nothing is measured)",
        f"\nCases: {len(sweep.cases):,}",
        *_listed([describe(case.params) or "(no parameters)" for case in sweep.cases]),
        f"\nArms: {len(arms):,}",
        *_listed(arm_lines),
        *_section("Left out by constraints", [*ruled_out(sweep.config, cases)]),
        *_previews(sweep),
    ]
    if plan.search:
        lines.append(f"\nA search tries some of the arms, then confirms the best; {budget}")
    else:
        lines += [
            f"\nOrder: {plan.order}. The first blocks of the first cases:",
            *_first_blocks(sweep, letters),
            f"\nJobs: fewest {fewest:,}, most {most:,}{times_rounds}; {budget}",
        ]
    ready = (arm.settings for arm in arms if not arm.revision)
    missing = dict.fromkeys(name for settings in ready for name in settings.missing_programs())
    lines += (f"Missing on this host: {name}" for name in missing)
    if count := sweep.comparison_count:
        metrics = f" in {', '.join(plan.metrics)}" if plan.metrics else ""
        lines.append(
            f"Comparisons: {count:,}{metrics}, sharing a false-alarm rate of {plan.alpha:g}"
        )
    return "\n".join(lines)


def _revision_of(arm: Arm) -> str:
    if not (revision := arm.revision):
        return ""
    missing = "to be built" if revision.build else "to be checked out"
    return f" at {revision}, {'in the cache' if revision.entry.is_built else missing}"


def _listed(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        yield f"  and {len(lines) - _MOST_LISTED:,} more"


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"\n{title}: {len(lines):,}", *_listed(lines)] if lines else []


def _previews(sweep: Sweep) -> list[str]:
    sound, doomed = [], []
    for case in sweep.cases:
        on_case = f" on {describe(case.params)}" if len(sweep.cases) > 1 else ""
        for arm in (arm for arm in sweep.arms if case.has_arm(arm.name) and not arm.revision):
            try:
                if preview := arm.settings.preview(case.params, sweep.config):
                    sound.append(f"{arm.name}{on_case}   {preview}")
            except UsageError as error:
                doomed.append(f"{arm.name}{on_case}   {error}")
    return [*_section("Launches", sound), *_section("Bound to fail", doomed)]


def _first_blocks(sweep: Sweep, letters: dict[str, str]) -> Iterator[str]:
    count = 1 if sweep.plan.order == "sequential" else min(_BLOCKS_SHOWN, sweep.plan.max_blocks)
    rounds = dict.fromkeys(letters, fixed_rounds(sweep))
    for case, *_ in group_order(sweep)[:_CASES_SHOWN]:
        blocks = (slots(sweep, case, block, rounds)[:_MOST_LISTED] for block in range(count))
        order = "  ".join("".join(letters[slot.arm] for slot in block) for block in blocks)
        yield f"  {order}   {describe(case.params)}".rstrip()
