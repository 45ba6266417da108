"""The closed set of caveats, each with its likely cause and a next step."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist, median, median_low

from orchestrator.analysis.question import Scope
from orchestrator.analysis.result import Comparison, Note
from orchestrator.analysis.stopping import comparison_rule
from orchestrator.analysis.tally import Tally
from orchestrator.journal.records import Manifest
from orchestrator.stats.drift import carry_over_pct
from orchestrator.stats.interval import mean_interval, rounding_variance
from orchestrator.stats.moments import Moments
from orchestrator.stats.rounds import fewest_loadings
from orchestrator.system.opencl import names_of_the_cpu
from orchestrator.vocabulary import Params, case_key, counted, describe

ACROSS_DEVICES = "across_devices"
SCOPE = "scope"
_HOST_CPU = "the host's CPU"
_BLOCKS_TO_SEE_RARE_STALLS = 30
_MOST_ARMS_NAMED = 6
_JOBS_TO_SEE_A_FALL = 4
_NOTABLE_FALL = 0.01
# The first milliseconds of a resident arm's visit are a few percent slower, whatever its warm-up.
_NOTABLE_FALL_IN_ROUNDS = 0.08
_FALSE_UNSETTLED_RATE = 0.002
_MOST_LUCK_OF_A_LOADING = 1.5
_COARSE_TIMER = rounding_variance(resolution=0.01, value=1)


def notes(tally: Tally, comparisons: Sequence[Comparison]) -> list[Note]:
    return [
        *_stand_ins(tally),
        *_devices(tally),
        *_slices(tally),
        *_races(tally),
        *_retries(tally),
        *_from_runners(tally),
        *_carry_over(tally),
        *_unsettled(tally),
        *_coarse_timer(tally),
        *_few_loadings(tally, comparisons),
        *same_files(tally.manifest, comparisons),
        *_about_verdicts(comparisons),
    ]


def scope_note(scope: Scope, runs: Sequence[tuple[Manifest, Params]]) -> Note:
    """What a second question shows, and the error rate that its answer carries."""
    arms = len({arm.name for manifest, _ in runs for arm in manifest.arms})
    cases = len({case_key(c.params | swept) for manifest, swept in runs for c in manifest.cases})
    shown = [
        f"{own:,} of {counted(count, noun)}" if own < count else f"every {noun}"
        for own, count, noun in ((len(scope.arms), arms, "arm"), (len(scope.cases), cases, "case"))
    ]
    text = f"This shows {' on '.join(shown)}."
    if any(scope.is_unplanned(*run) for run in runs):
        chance = f"{100 * max(manifest.plan.alpha for manifest, _ in runs):g}%"
        text += f" The {chance} chance of a wrong interval is shared among all pairs of arms, so it"
        text += " holds whichever you chose."
    if 1 < len(scope.cases) < cases and len(scope.arms) > 1:
        text += " An overall interval assumes that the cases were not picked for their results."
    return Note(kind=SCOPE, text=text)


def _stand_ins(tally: Tally) -> Iterator[Note]:
    wanted = tally.manifest.baseline
    is_selected = wanted == tally.manifest.arms[0].name
    cases = (case for case in tally.cases.values() if wanted in case.arms or not is_selected)
    stand_ins = [case.baseline for case in cases if len(case.arms) > 1]
    why = "failed" if is_selected else "is not selected"
    for arm in dict.fromkeys(stand_ins):
        if arm != wanted:
            where = counted(stand_ins.count(arm), "case")
            text = f"The baseline {wanted} {why}, so {arm} stands in for it on {where}."
            yield Note(kind="stand_in", text=text)


def _devices(tally: Tally) -> Iterator[Note]:
    manifest = tally.manifest
    systems = [manifest.system, *(later.system for later in manifest.resumptions)]
    cpus = {"cpu"}.union(*map(names_of_the_cpu, systems))
    arms = {arm.name: arm for arm in manifest.arms}
    found: dict[str, dict[str, None]] = {}
    for case in tally.cases.values():
        ran = (arm for arm in case.working_arms if arm in case.worked)
        devices = {arm: manifest.device_of(arms[arm], case.host) for arm in ran}
        devices |= {arm: own for arm, own in case.devices.items() if devices.get(arm)}
        places = {arm: _HOST_CPU if d in cpus else str(d) for arm, d in devices.items() if d}
        for arm, place in places.items() if len(set(places.values())) > 1 else ():
            found.setdefault(place, {})[arm] = None
    if found:
        where = "; ".join(f"{_named(list(own))} on {place}" for place, own in found.items())
        text = f"The arms ran on different devices, so this compares those too: {where}."
        yield Note(kind=ACROSS_DEVICES, text=text)


def _named(arms: Sequence[str]) -> str:
    return ", ".join(arms) if len(arms) <= _MOST_ARMS_NAMED else counted(len(arms), "arm")


def _slices(tally: Tally) -> Iterator[Note]:
    if tally.manifest.plan.order == "sliced":
        yield Note(
            kind="sliced",
            text="The commands took turns in slices, and each time is what one was allowed to run. "
            "The interval does not cover what they cost each other in the caches.",
        )


def _races(tally: Tally) -> Iterator[Note]:
    for case in tally.cases.values():
        if case.blocks and tally.manifest.plan.race and len(case.arms) > 2:
            where = f" on {describe(case.case.params)}" if len(tally.cases) > 1 else ""
            if fresh := len(case.blocks) - case.confirmed_from if case.leader else 0:
                text = (
                    f"{case.leader} led the race{where}, though a close rival may be as fast. Its "
                    f"row comes from {counted(fresh, 'fresh block')}; dropped arms left early, "
                    "often with too few blocks for a verdict."
                )
            else:
                text = f"The race{where} has no confirmed leader, so the best row may be luck."
            yield Note(kind="race", text=text)


def _retries(tally: Tally) -> Iterator[Note]:
    for arm in tally.manifest.arms:
        working = (case for case in tally.cases.values() if arm.name not in case.retired)
        jobs = [
            job
            for case in working
            for job in case.failures.get(arm.name, ())
            if any(block.was_retried(arm.name) for block in case.blocks[job.block : job.block + 1])
        ]
        if jobs:
            yield Note(
                kind="retried",
                text=f"{arm.name} failed {counted(len(jobs), 'time')} and worked when retried "
                f"({jobs[0].status}: {jobs[0].cause}). Its comparisons leave those blocks out.",
            )


def _from_runners(tally: Tally) -> Iterator[Note]:
    found: dict[tuple[str, str], tuple[dict[str, None], set[str]]] = {}
    for key, case in tally.cases.items():
        for (kind, arm), text in case.caveats.items():
            # Of the arms that a search only tried, those that lack a limit's reading need a word.
            if arm in case.arms or math.inf in case.loads.get(arm, {}).values():
                arms, cases = found.setdefault((kind, text), ({}, set()))
                arms[arm] = None
                cases.add(key)
    for (kind, text), (arms, cases) in found.items():
        where = f", on {counted(len(cases), 'case')}" if len(tally.cases) > 1 else ""
        yield Note(kind=kind, text=f"{_named(list(arms))}{where}: {text}")


def _carry_over(tally: Tally) -> Iterator[Note]:
    plan = tally.manifest.plan
    if plan.order in ("sequential", "sliced"):
        return
    alpha = comparison_rule(tally.manifest).alpha / 2
    for case in tally.cases.values():
        for arm in case.working_arms:
            jobs = [(visit.after, visit.cost) for visit in case.visits(arm)]
            for predecessor, pct in carry_over_pct(jobs, alpha, plan.margin).items():
                where = f" on {describe(case.case.params)}" if len(tally.cases) > 1 else ""
                yield Note(
                    kind="carry_over",
                    text=f"{arm} is {pct:.0f}% slower straight after {predecessor}{where}. Heat or "
                    "cache state carries over, which no order cancels: raise plan.cooldown_s or "
                    "plan.warmup.",
                )


def _unsettled(tally: Tally) -> Iterator[Note]:
    """Noise is as likely to rise within a job as to fall, so only a proven fall counts."""
    cells = sum(len(case.arms) for case in tally.cases.values())
    alpha = _FALSE_UNSETTLED_RATE / max(cells, 1)
    least_t = -NormalDist().inv_cdf(alpha / 2)  # spares most reports the import of SciPy
    notable = _NOTABLE_FALL_IN_ROUNDS if tally.manifest.plan.has_rounds else _NOTABLE_FALL
    worst: dict[str, float] = {}
    for case in tally.cases.values():
        for arm in case.working_arms:
            falls = Moments.of(visit.fall for visit in case.visits(arm) if visit.fall is not None)
            is_large = falls.mean * math.sqrt(falls.count) > least_t * math.sqrt(falls.variance)
            if falls.count >= _JOBS_TO_SEE_A_FALL and is_large and falls.mean > notable:
                fall = mean_interval(falls, alpha, single_look=True)
                if fall.centre > max(fall.half_width, notable):
                    worst[arm] = max(worst.get(arm, 0), fall.centre)
    if worst:
        names = _named(list(worst))
        yield Note(
            kind="unsettled",
            text=f"The times of {names} had not settled: within a job they still fell, by up to "
            f"{-100 * math.expm1(-max(worst.values())):.1f}%. Give plan.warmup a higher number.",
        )


def _coarse_timer(tally: Tally) -> Iterator[Note]:
    for arm in (arm for arm in tally.manifest.arms if arm.name in tally.worked):
        per_case = (case.visits(arm.name) for case in tally.cases.values() if arm.name in case.arms)
        if any(
            visits and median(visit.rounding_variance for visit in visits) > _COARSE_TIMER
            for visits in per_case
        ):
            yield Note(
                kind="coarse_timer",
                text=f"{arm.name}'s timer ticks in steps of over 1% of a sample, and smaller "
                "differences can hide in the rounding. Time more work per sample.",
            )


def _few_loadings(tally: Tally, comparisons: Sequence[Comparison]) -> Iterator[Note]:
    """The stopping rule waits for them, but the budget and a fixed design do not."""
    manifest = tally.manifest
    fewest = fewest_loadings(comparison_rule(manifest, len(manifest.judged)).alpha)
    doubtful = [
        row
        for row in comparisons
        if row.verdict in ("faster", "slower", "same")
        and row.blocks < fewest
        and row.stop_reason != "raced_out"
        and 1 / _MOST_LUCK_OF_A_LOADING < (row.speedup or 1) < _MOST_LUCK_OF_A_LOADING
    ]
    if doubtful and manifest.plan.has_rounds:
        key = "plan.budget_s" if tally.is_out_of_budget else "plan.max_blocks"
        yield Note(
            kind="few_loadings",
            text=f"{counted(len(doubtful), 'verdict')} came from under {fewest} blocks. So few "
            f"loadings can all be lucky for one arm, which no interval shows: raise {key}.",
        )


def same_files(manifest: Manifest, comparisons: Sequence[Comparison]) -> Iterator[Note]:
    """A program that imports an installed package runs the same code in every checkout."""
    arms = {arm.name: arm for arm in manifest.arms if "commit" in arm.identity}

    def files(name: str) -> Params:
        return {key: value for key, value in arms[name].identity.items() if key.endswith("sha256")}

    differing = {row.arm for row in comparisons if row.verdict in ("faster", "slower", "failed")}
    alike = {
        arms[row.arm].label: None
        for row in comparisons
        if {row.arm, row.baseline} <= arms.keys() - differing
        and arms[row.arm].settings.get("rev") != arms[row.baseline].settings.get("rev")
        and files(row.arm)
        and files(row.arm) == files(row.baseline)
    }
    if alike:
        yield Note(
            kind="same_files",
            text=f"{_named(list(alike))}: the programs and sources that it names are the "
            "baseline's, byte for byte. If the revisions differ in code that these load, check "
            "that they load it from their checkouts, and not from an installed copy.",
        )


def _about_verdicts(comparisons: Sequence[Comparison]) -> Iterator[Note]:
    if any(row.verdict == "unpaired" for row in comparisons):
        yield Note(
            kind="unpaired",
            text="The arms were not interleaved, so drift may explain any difference. "
            "Use plan=abba for a verdict.",
        )
    if any(r.verdict == "same" and r.blocks < _BLOCKS_TO_SEE_RARE_STALLS for r in comparisons):
        yield Note(
            kind="early_same",
            text=f"A `same` from under {_BLOCKS_TO_SEE_RARE_STALLS} blocks does not exclude rare "
            f"stalls. Set plan.min_blocks={_BLOCKS_TO_SEE_RARE_STALLS} if they matter.",
        )
    ended = (row for row in comparisons if row.stop_reason in ("budget", "max_blocks", None))
    if rows := [row for row in ended if row.verdict == "undecided"]:
        text = f"{counted(len(rows), 'comparison')} ended undecided. {_advice(rows)}"
        yield Note(kind="undecided", text=text)
    if disagreeing := [row for row in comparisons if _halves_disagree(row)]:
        where = counted(len(disagreeing), "comparison")
        yield Note(
            kind="drift",
            text=f"In {where}, one arm was ahead in the first halves of the blocks and the other "
            "in the second: drift is as large as the gain. Prefer more and shorter blocks.",
        )


def _advice(undecided: Sequence[Comparison]) -> str:
    if any(row.seconds_needed for row in undecided):
        return "More time may decide that: see orchestrator resume --more."
    advice = "Run it again with more blocks"
    if not (guesses := [row.blocks_needed for row in undecided if row.blocks_needed]):
        return f"{advice}."
    # The median, since a difference that sits on the margin would take for ever.
    which = "half of them" if len(guesses) > 1 else "it"
    return f"{advice}: about {median_low(guesses):,} should decide {which}."


def _halves_disagree(row: Comparison) -> bool:
    """Only where a gain is being claimed: around zero, the signs differ by chance."""
    claims_gain = row.verdict in ("faster", "slower") or row.blocks == 1
    return claims_gain and (row.opening_gain_pct or 0) * (row.closing_gain_pct or 0) < 0
