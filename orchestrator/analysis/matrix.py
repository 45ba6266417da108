"""Model × backend: each arm's values on each model, and which arm leads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from orchestrator.analysis.result import Comparison, Measurement, Ranking, Result
from orchestrator.analysis.unpaired import spread
from orchestrator.errors import UsageError, suggest
from orchestrator.llama_output.names import SYNTHETIC, parse_test
from orchestrator.vocabulary import Params, case_key, describe

_USUAL_MARGIN = 0.02
_Paired = dict[tuple[str, str, frozenset[str]], Comparison]


@dataclass(frozen=True)
class Leader:
    arm: str
    ties: Sequence[str] = ()
    """Those behind it over which its lead is inside the noise, the nearest first."""

    @property
    def tied_with(self) -> str | None:
        return next(iter(self.ties), None)


@dataclass
class Test:
    name: str
    """Empty where cases have no `test`."""
    kind: str
    """`pp`, `tg`, `pp+tg`, or the name."""
    by_arm: dict[str, Measurement] = field(default_factory=dict)
    leader: Leader | None = None


@dataclass
class MatrixRow:
    model: str
    tests: list[Test]
    """At most one of each kind."""
    failures: dict[str, Measurement] = field(default_factory=dict)
    """By arm: those that ended a run, and so belong to no one test."""
    metric: str | None = None
    """Where the matrix has several."""


@dataclass(frozen=True)
class Matrix:
    arms: dict[str, str]
    """With their display names, in column order."""
    rows: list[MatrixRow]

    def without_empty_columns(self) -> "Matrix":
        ran = {arm for row in self.rows for test in row.tests for arm in test.by_arm}
        ran.update(arm for row in self.rows for arm in row.failures)
        return replace(self, arms={arm: name for arm, name in self.arms.items() if arm in ran})


def build_matrix(result: Result, models: Sequence[str] = (), arms: Sequence[str] = ()) -> Matrix:
    """`models` are `PREFIX[=NAME]` and `arms` are `ARM[=NAME]`; they choose, order and rename."""
    wholes = [row for row in result.measurements if row.stage is None]
    columns = _choose_arms({row.arm: row.label or row.arm for row in wholes}, arms)
    by_model: dict[str, dict[str, list[Measurement]]] = {}
    varying = _varying_keys([row.case for row in wholes])
    for row in wholes:
        by_metric = by_model.setdefault(_model_of(row.case, varying), {})
        by_metric.setdefault(row.metric, []).append(row)
    paired = {
        (case_key(row.case), row.metric, frozenset((row.arm, row.baseline))): row
        for row in result.comparisons
        if row.stage is None and row.verdict != "unpaired"
    }
    rankings = {(case_key(row.case), row.metric): row for row in result.rankings}
    margin = _USUAL_MARGIN if result.margin is None else result.margin
    has_metrics = any(len(by_metric) > 1 for by_metric in by_model.values())
    rows = [
        replace(row, metric=metric if has_metrics else None)
        for model, name in _choose_models(list(by_model), models).items()
        for metric, measurements in by_model[model].items()
        for row in _rows_of(name, [own for own in measurements if own.arm in columns])
    ]
    for test in (test for row in rows for test in row.tests):
        own = list(test.by_arm.values())
        ranking = rankings.get((case_key(own[0].case), own[0].metric))
        test.leader = _ranked_leader(test, ranking) or _leader(own, paired, margin)
    return Matrix(columns, rows)


def _varying_keys(cases: Sequence[Params]) -> set[str]:
    keys = {key for case in cases for key in case} - {"model", "test"}
    return {key for key in keys if len({case.get(key) for case in cases}) > 1}


def _model_of(case: Params, varying: set[str]) -> str:
    rest = describe({key: value for key, value in case.items() if key in varying})
    return " ".join(filter(None, (str(case.get("model", "")), rest)))


def _split_choice(choice: str, known: Sequence[str]) -> tuple[str, str | None]:
    """Names hold `=` too, so the choice is cut at the last one that leaves a known prefix."""
    for end in range(len(choice), 0, -1):
        prefix, rest = choice[:end], choice[end:]
        if rest[:1] in ("", "=") and any(name.startswith(prefix) for name in known):
            return prefix, rest[1:] or None
    return choice.partition("=")[0], None


def _choose_arms(labels: dict[str, str], choices: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for choice in choices:
        wanted, name = _split_choice(choice, [*labels, *labels.values()])
        matches = _arms_called(wanted, labels)
        if not matches:
            hint = suggest(wanted, [*labels, *labels.values()])
            raise UsageError(f"--backend: no results for '{wanted}'. {hint}")
        for arm, ending in matches.items():
            chosen[arm] = name + (ending if len(matches) > 1 else "") if name else labels[arm]
    return chosen or labels


def _arms_called(wanted: str, labels: dict[str, str]) -> dict[str, str]:
    """The arm of that name or label, or else that backend's arms, each with its varied part."""
    names = [*((arm, arm) for arm in labels), *labels.items()]
    for arm, name in names:
        if name == wanted:
            return {arm: ""}
    return {arm: name.removeprefix(wanted) for arm, name in names if name.startswith(f"{wanted}:")}


def _choose_models(models: Sequence[str], choices: Sequence[str]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for choice in choices:
        prefix, name = _split_choice(choice, models)
        matches = [model for model in models if model.startswith(prefix)]
        if not matches:
            raise UsageError(f"--model: no model starts with '{prefix}'. {suggest(prefix, models)}")
        for model in matches:
            # One display name for several models would make them look alike.
            ending = model.removeprefix(prefix) if len(matches) > 1 else ""
            if SYNTHETIC in model and "synthetic" not in f"{name}{ending}".lower():
                ending += SYNTHETIC
            chosen.setdefault(model, name + ending if name else model)
    return chosen or {model: model for model in models}


def _rows_of(model: str, measurements: Sequence[Measurement]) -> list[MatrixRow]:
    by_depth: dict[int, dict[str, Test]] = {}
    failures = {}
    for row in measurements:
        if "test" not in row.case and row.metric == "tokens_per_sec" and row.status != "ok":
            failures[row.arm] = row
            continue
        name = str(row.case.get("test", ""))
        kind, depth = _kind_and_depth(name)
        by_depth.setdefault(depth, {}).setdefault(name, Test(name, kind)).by_arm[row.arm] = row
    rows = [
        MatrixRow(model, tests)
        for depth in sorted(by_depth)
        for tests in _side_by_side(list(by_depth[depth].values()))
    ] or [MatrixRow(model, [])]
    for arm, failure in failures.items():
        gaps = [row for row in rows if any(arm not in test.by_arm for test in row.tests)]
        for gap in gaps or rows[-1:]:
            gap.failures[arm] = failure
    return rows


def _kind_and_depth(name: str) -> tuple[str, int]:
    parsed = parse_test(name)
    if parsed is None:
        return name, 0
    prompt, generated, depth = parsed
    return "pp+tg" if prompt and generated else "pp" if prompt else "tg", depth


def _side_by_side(tests: list[Test]) -> Iterator[list[Test]]:
    """A pp and a tg share a cell. Several of one kind would not say which is which."""
    if len({test.kind for test in tests}) == len(tests):
        yield sorted(tests, key=lambda test: test.kind)
    else:
        yield from ([test] for test in tests)


def _ranked_leader(test: Test, ranking: Ranking | None) -> Leader | None:
    """Only if the whole best set is shown: an arm may have been beaten by one that is not."""
    if ranking is None or not ranking.best or not test.by_arm.keys() >= set(ranking.best):
        return None
    return Leader(ranking.best[0], ranking.best[1:])


def _leader(rows: Sequence[Measurement], paired: _Paired, margin: float) -> Leader | None:
    working = [row for row in rows if row.status == "ok"]
    if len(working) < 2:
        return Leader(working[0].arm) if working else None
    speeds = _speeds(working, paired)
    first, *others = sorted(working, key=lambda row: -speeds[row.arm])

    def is_tied(other: Measurement) -> bool:
        pair = frozenset((first.arm, other.arm))
        if comparison := paired.get((case_key(first.case), first.metric, pair)):
            return comparison.verdict not in ("faster", "slower")
        lead = speeds[first.arm] / speeds[other.arm] - 1
        return lead <= max(margin, (spread(first) or 0) + (spread(other) or 0))

    return Leader(first.arm, [row.arm for row in takewhile(is_tied, others)])


def _speeds(rows: Sequence[Measurement], paired: _Paired) -> dict[str, float]:
    """By arm. A sweep's speedups come first: after a race, its values are from different times."""
    key = case_key(rows[0].case)
    for baseline in rows:
        speeds = {baseline.arm: 1.0}
        for row in (row for row in rows if row is not baseline):
            own = paired.get((key, row.metric, frozenset((row.arm, baseline.arm))))
            if own is None or own.baseline != baseline.arm or not own.speedup:
                break
            speeds[row.arm] = own.speedup
        else:
            return speeds
    return {row.arm: (row.value or 1) ** (1 if row.better == "higher" else -1) for row in rows}


def rank(row: Measurement) -> float:
    """The best first, and failures last."""
    if row.status != "ok" or row.value is None:
        return float("inf")
    return row.value if row.better == "lower" else -row.value
