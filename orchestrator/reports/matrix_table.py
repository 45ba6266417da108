"""The matrix as people publish it: cells like `683 pp / 13.8 tg`, and the best arm for each."""

from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.matrix import Leader, Matrix, MatrixRow, Test
from orchestrator.analysis.result import Measurement
from orchestrator.reports.formatting import display_unit, joined, significant, status_text
from orchestrator.reports.sheet import Cell, Grid, Header, Remark, Tone
from orchestrator.reports.wording import noun_of

_NOT_RUN = Cell("—", "dim")
_TIE = "(tie)"


def matrix_grid(matrix: Matrix, *, names_leaders: bool = True) -> Grid:
    """Where tones can be seen, they already show the leaders."""
    kinds = _kinds(matrix)
    has_models = any(test.name for row in matrix.rows for test in row.tests) or not kinds
    names_tests = _common_tests(matrix) is None
    kinds = kinds if names_leaders else []
    headers = [
        Header("model" if has_models else "case"),
        Header("metric"),
        Header("test"),
        *(Header(name, is_number=True) for name in matrix.arms.values()),
        *(Header(f"best {kind}".strip()) for kind in kinds),
    ]
    rows = []
    for row in matrix.rows:
        leaders = {test.kind: test.leader for test in row.tests}
        rows.append(
            [
                Cell(row.model),
                Cell(noun_of(row.metric or "")),
                Cell(" / ".join(test.name for test in row.tests) if names_tests else ""),
                *(_cell(row, arm) for arm in matrix.arms),
                *(_leader_cell(matrix, leaders.get(kind)) for kind in kinds),
            ]
        )
    return Grid(headers, [("", rows)]).without_empty_columns()


def tall_matrix_grid(matrix: Matrix) -> Grid:
    """For a terminal that is too narrow for a column per arm."""
    sections = []
    for row, title in zip(matrix.rows, row_titles(matrix), strict=True):
        cells = [
            [Cell(name), _cell(row, arm), Cell(", ".join(_leads(row, arm)), "good")]
            for arm, name in matrix.arms.items()
        ]
        sections.append((title, cells))
    return Grid([Header("backend"), Header("result", is_number=True), Header("leads")], sections)


def row_titles(matrix: Matrix) -> list[str]:
    """Without what is the same in all of them."""
    names_tests = _common_tests(matrix) is None
    has_models = not names_tests or len({row.model for row in matrix.rows}) > 1
    titles = []
    for row in matrix.rows:
        tests = " / ".join(test.name for test in row.tests) * names_tests
        title = f"{row.model * has_models} {tests}".strip()
        titles.append(joined(title, noun_of(row.metric or "")))
    return titles


def matrix_remarks(matrix: Matrix, *, names_leaders: bool = True) -> Iterator[Remark]:
    tests = [test for row in matrix.rows for test in row.tests]
    if any(row.unit == "t/s" for test in tests if test.name for row in test.by_arm.values()):
        which = f" on {' and '.join(names)}" if (names := _common_tests(matrix)) else ""
        yield Remark(
            f"{'Speeds' if matrix.rows[0].metric else 'Values'} are in t/s{which}.", "legend"
        )
    if names_leaders and any(test.leader and test.leader.tied_with for test in tests):
        yield Remark(
            f"{_TIE}: the lead is inside the noise; more data may still prove it.", "legend"
        )


def matrix_records(matrix: Matrix) -> Iterator[dict[str, Any]]:
    """One per model and test. A cell is the unrounded value, a status, or None if nothing ran."""
    for row in matrix.rows:
        for test in row.tests or [Test("", "")]:
            found = {arm: test.by_arm.get(arm) or row.failures.get(arm) for arm in matrix.arms}
            yield {
                "model": row.model,
                "test": test.name or None,
                "cells": {
                    arm: own and (own.value if own.status == "ok" else own.status)
                    for arm, own in found.items()
                },
                "best": test.leader and test.leader.arm,
                "tied_with": test.leader and test.leader.tied_with,
            } | ({"metric": row.metric} if row.metric else {})


def flat_matrix_records(matrix: Matrix) -> Iterator[dict[str, Any]]:
    """With a column per arm, under its display name unless another column has that."""
    names = [*matrix.arms.values(), "model", "test", "best", "tied_with"]
    names += ["metric"] * any(row.metric for row in matrix.rows)
    columns = {a: n if names.count(n) == 1 else f"{n} ({a})" for a, n in matrix.arms.items()}
    for record in matrix_records(matrix):
        cells = {columns[arm]: cell for arm, cell in record.pop("cells").items()}
        leaders = {key: columns.get(record.pop(key)) for key in ("best", "tied_with")}
        yield record | cells | leaders


def _kinds(matrix: Matrix) -> list[str]:
    return sorted({test.kind for row in matrix.rows for test in row.tests})


def _common_tests(matrix: Matrix) -> list[str] | None:
    """The tests, if each kind is the same test in every row."""
    names = sorted({test.name for row in matrix.rows for test in row.tests})
    models = [(row.model, row.metric) for row in matrix.rows]
    is_uniform = len(names) == len(_kinds(matrix)) and len(set(models)) == len(models)
    return names if is_uniform else None


def _cell(row: MatrixRow, arm: str) -> Cell:
    found = [(test, test.by_arm[arm]) for test in row.tests if arm in test.by_arm]
    parts = [Cell(_value(test, own), _tone(test, arm)) for test, own in found if own.status == "ok"]
    failures = [own for _, own in found if own.status != "ok"]
    failures += [row.failures[arm]] if arm in row.failures else []
    for status in dict.fromkeys(failure.status for failure in failures):
        parts.append(Cell(f"⚠ {status_text(status)}", "bad"))
    return Cell.joined(parts, " / ") if parts else _NOT_RUN


def _tone(test: Test, arm: str) -> Tone:
    leader = test.leader
    if leader is None or arm not in (leader.arm, *leader.ties) or len(test.by_arm) == 1:
        return ""
    return "tied" if leader.ties else "best"


def _value(test: Test, row: Measurement) -> str:
    unit, factor = display_unit(row.unit, test.by_arm.values())
    value = (row.value or 0) * factor
    if not test.name or unit != "t/s":
        return " ".join(filter(None, (significant(value), unit, test.kind)))
    if value < 1:
        return f"{significant(value, 2)} {test.kind}"
    decimals = 0 if test.kind == "pp" and value >= 10 else 1
    return f"{value:.{decimals}f} {test.kind}"


def _leader_cell(matrix: Matrix, leader: Leader | None) -> Cell:
    if leader is None:
        return _NOT_RUN
    name = matrix.arms[leader.arm]
    return Cell(f"{name} {_TIE}", "same") if leader.tied_with else Cell(name, "good")


def _leads(row: MatrixRow, arm: str) -> Iterator[str]:
    for test in row.tests:
        if test.leader and test.leader.arm == arm:
            yield " ".join(filter(None, ("best", test.kind, test.leader.tied_with and _TIE)))
