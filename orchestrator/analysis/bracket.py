"""The classic A B B A bracket, from four arms that another program measured and saved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from orchestrator.analysis.blocks import Stage
from orchestrator.analysis.result import Comparison, Measurement, Note, Result
from orchestrator.errors import UsageError
from orchestrator.vocabulary import Params, Scalar, spell

PROBLEM = ("workload", "shape", "query_heads", "kv_heads", "head_dimension", "tokens", "window")
CONTROLS = (
    *PROBLEM,
    *("schema_version", "engine", "score_token_tile", "value_kernel", "value_dimension_tile"),
    *("value_threadgroups", "live_tokens", "cache_capacity", "kv_cache_bytes"),
    *("score_scratch_bytes", "value_partition_scratch_bytes", "value_partitions"),
    *("iterations", "warmup", "dispatches"),
)
_ORDER = ["baseline-a1", "candidate-b1", "candidate-b2", "baseline-a2"]


@dataclass(frozen=True)
class SavedArm:
    file: str
    controls: Params
    samples: dict[Stage, list[float]]
    """In seconds."""


class Arms(NamedTuple):
    a1: SavedArm
    b1: SavedArm
    b2: SavedArm
    a2: SavedArm


class Bracket(Result):
    bracket: dict[str, Any]
    tuning: dict[str, dict[str, Scalar | None]]
    """The controls in which baseline and candidate differ."""


class _Means(NamedTuple):
    a1: float
    b1: float
    b2: float
    a2: float

    @classmethod
    def of(cls, arms: Arms, stage: Stage) -> "_Means":
        return cls(*(fmean(arm.samples[stage]) for arm in arms))

    @property
    def speedup(self) -> float:
        return (self.a1 + self.a2) / (self.b1 + self.b2)

    @property
    def gains(self) -> dict[str, float]:
        return {
            "opening_improvement_pct": 100 * (1 - self.b1 / self.a1),
            "closing_improvement_pct": 100 * (1 - self.b2 / self.a2),
        }

    @property
    def drifts(self) -> dict[str, float]:
        return {
            "baseline_drift_pct": 100 * (self.a2 / self.a1 - 1),
            "candidate_drift_pct": 100 * (self.b2 / self.b1 - 1),
        }


def bracket(arms: Arms) -> Bracket:
    _check(arms)
    a1, b1, b2, a2 = arms
    case = {key: value for key, value in a1.controls.items() if key in PROBLEM}
    means = {stage: _Means.of(arms, stage) for stage in a1.samples if stage in b1.samples}
    total = {
        **{
            f"{n.replace('-', '_')}_mean_seconds": m
            for n, m in zip(_ORDER, means[None], strict=True)
        },
        **means[None].gains,
        **means[None].drifts,
        "every_candidate_sample_faster": max(_pool(b1, b2, None)) < min(_pool(a1, a2, None)),
    }
    return Bracket(
        name="abba",
        measurements=[*_measure(case, "baseline", a1, a2), *_measure(case, "candidate", b1, b2)],
        comparisons=[_compare(case, stage, own) for stage, own in means.items()],
        notes=[note for stage, own in means.items() for note in _warnings(stage, own)],
        bracket={
            "order": _ORDER,
            "arm_repetitions": len(a1.samples[None]),
            "total_gpu": total,
            **{f"{stage}_stage": own.gains for stage, own in means.items() if stage is not None},
        },
        tuning={
            key: {"baseline": a1.controls.get(key), "candidate": b1.controls.get(key)}
            for key in CONTROLS
            if a1.controls.get(key) != b1.controls.get(key)
        },
    )


def _check(arms: Arms) -> None:
    a1, b1, b2, a2 = arms
    for first, second in ((a1, a2), (b1, b2)):
        rule = "Both runs of one arm must agree; give the files in the order A1 B1 B2 A2."
        _require_equal(CONTROLS, first, second, rule)
        for stage in sorted(map(str, first.samples.keys() ^ second.samples.keys())):
            has, lacks = (first, second) if stage in first.samples else (second, first)
            raise UsageError(f"stages.{stage} is in {has.file} but not in {lacks.file}. {rule}")
    _require_equal(PROBLEM, a1, b1, "A and B may differ in tuning, but not in the problem.")
    for arm in arms:
        if len(arm.samples[None]) != len(a1.samples[None]):
            raise UsageError(
                f"repetitions is {len(a1.samples[None])} in {a1.file} but {len(arm.samples[None])} "
                f"in {arm.file}. Drift cancels only between arms of equal length."
            )


def _require_equal(keys: Iterable[str], first: SavedArm, second: SavedArm, rule: str) -> None:
    for key in keys:
        if first.controls.get(key) != second.controls.get(key):
            one, other = (spell(arm.controls.get(key, "missing")) for arm in (first, second))
            raise UsageError(f"{key} is {one} in {first.file} but {other} in {second.file}. {rule}")


def _pool(first: SavedArm, second: SavedArm, stage: Stage) -> list[float]:
    return first.samples[stage] + second.samples[stage]


def _measure(case: Params, name: str, first: SavedArm, second: SavedArm) -> Iterator[Measurement]:
    for stage in first.samples:
        samples = _pool(first, second, stage)
        yield Measurement(
            case=case,
            arm=name,
            metric="seconds",
            stage=stage,
            unit="s",
            better="lower",
            status="ok",
            value=fmean(samples),
            stddev=stdev(samples),
            samples=samples,
            sample_count=len(samples),
            blocks=1,
            settings={key: value for key, value in first.controls.items() if key not in case},
        )


def _compare(case: Params, stage: Stage, means: _Means) -> Comparison:
    """One block gives an estimate and no interval: its samples are not independent."""
    opening, closing = means.gains.values()
    return Comparison(
        case=case,
        baseline="baseline",
        arm="candidate",
        metric="seconds",
        stage=stage,
        blocks=1,
        speedup=means.speedup,
        alpha=0.05,
        verdict="undecided",
        stop_reason="max_blocks",
        opening_gain_pct=opening,
        closing_gain_pct=closing,
        drift_pct=means.drifts["baseline_drift_pct"],
    )


def _warnings(stage: Stage, means: _Means) -> Iterator[Note]:
    where = f" in the stage {stage}" if stage else ""
    advice = "Repeat the bracket, or let a sweep run many short ones."
    gain = 100 * (1 - 1 / means.speedup)
    drift = max(means.drifts.values(), key=abs)
    if drift and abs(drift) >= abs(gain):
        text = f"Drift{where} ({drift:+.1f}%) is as large as the gain ({gain:+.1f}%). {advice}"
        yield Note(kind="drift", text=text)
    opening, closing = means.gains.values()
    if opening * closing < 0:
        yield Note(
            kind="drift",
            text=f"Opening ({opening:+.1f}%) and closing gain ({closing:+.1f}%){where} disagree in "
            f"sign. {advice}",
        )
