"""What stands beside the table: the arms over all cases, the answer, and what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterator

from orchestrator.analysis.more_time import can_go_on, time_to_decide, time_to_decide_overall
from orchestrator.analysis.result import Overall, Result
from orchestrator.analysis.source import Source
from orchestrator.reports.answer import answer
from orchestrator.reports.depths import depth_sheet
from orchestrator.reports.formatting import whole_seconds
from orchestrator.reports.menu_table import menu_sheet
from orchestrator.reports.menus import menus
from orchestrator.reports.search import command_sheet
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Verbatim
from orchestrator.reports.slicing import slicing_advice
from orchestrator.reports.verdict_table import TONES
from orchestrator.reports.winner import winner_sheet
from orchestrator.reports.wording import labels, wordings
from orchestrator.spec.plan import A_YEAR_S
from orchestrator.vocabulary import counted


def answer_sheet(result: Result) -> Sheet:
    return [Heading("Answer"), *(Remark(sentence, "fact") for sentence in answer(result))]


def summary_sheet(result: Result) -> Sheet:
    return [*overall_sheet(result), *depth_sheet(result), *menu_sheet(result)]


def overall_sheet(result: Result) -> Sheet:
    """Where it says more than the answer does."""
    several = [row for row in result.overall if row.cases > 1]
    if len({row.arm for row in several}) < 2:
        return []
    names, words = labels(result), wordings(result)
    wins = Counter((row.metric, arm) for row in result.rankings for arm in row.best)

    def cells(row: Overall) -> list[Cell]:
        own, tone = words[row.metric], TONES.get(row.verdict, "unsure")
        return [
            Cell(names.get(row.arm, row.arm)),
            Cell(own.change(row), tone),
            Cell(own.interval(row) if row.low else ""),
            Cell(own.verdict(row.verdict), tone),
            Cell(f"{row.cases:,}"),
            Cell(f"{wins[row.metric, row.arm]:,}" if wins else ""),
        ]

    sections: dict[str, list[list[Cell]]] = {}
    for row in sorted(result.overall, key=lambda row: -(row.speedup or 0)):
        if row.metric in words:
            noun = f"{words[row.metric].noun} " * (len(words) > 1)
            title = f"{noun}against {names.get(row.baseline, row.baseline)}"
            sections.setdefault(title, []).append(cells(row))
    headers = [Header("arm"), Header("geometric mean", True), Header("interval", True)]
    headers += [Header("verdict"), Header("cases", True), Header("best on", True)]
    grid = Grid(headers, list(sections.items()), "comparison").without_empty_columns()
    return [Heading("Over all cases"), grid]


def next_steps(source: Source) -> Sheet:
    if menus(source.result):  # where arms differ in quality, the fastest is not the winner
        return list(_going_on(source))
    steps = [*winner_sheet(source), *_breaking_a_tie(source), *_going_on(source)]
    return [*steps, *slicing_advice(source), *command_sheet(source.result)]


def _breaking_a_tie(source: Source) -> Iterator[Remark | Verbatim]:
    """No row of the table has two arms that are not the baseline, so none asks for more time."""
    ranking = next(iter(source.result.overall_rankings), None)
    if ranking is None or len(ranking.best) < 2 or not source.runs or not source.is_finished:
        return
    first, second = ranking.best[:2]
    if source.runs[0].tally.view or {first, second} & {r.baseline for r in source.result.overall}:
        return
    question = [f"--baseline={first}", f"--only={second}"]
    yield Remark("To set the two leaders against each other:", "fact")
    yield Verbatim(shlex.join(["orchestrator", "report", str(source.path), *question]))


def _going_on(source: Source) -> Iterator[Remark | Verbatim]:
    if not source.is_finished or not source.runs:
        return
    needs = [need for run in source.runs if (need := time_to_decide(run.tally, run.result))]
    view, takers = source.runs[0].tally.view, len(needs)
    chosen = (view.scope.flags or ["--only=*"]) if view else []
    if view:
        takers = sum(bool(run.tally.cases) for run in source.runs)
    if not needs and all(can_go_on(run.manifest) for run in source.runs):
        spent_s = sum(case.spent_s for run in source.runs for case in run.tally.cases.values())
        needs = list(filter(None, [time_to_decide_overall(source.result, spent_s)]))
        takers, chosen = 1, chosen or ["--only=*"]
    if not needs:
        return
    # The jobs of a multirun get equal shares.
    seconds = whole_seconds(min(max(need.seconds for need in needs) * takers, A_YEAR_S / 2))
    count, total = sum(need.decided for need in needs), sum(need.open for need in needs)
    which = "what is still open" if count == total else f"{count:,} of the {total:,} still open"
    command = ["orchestrator", "resume", str(source.path), "--more", str(seconds), *chosen]
    yield Remark(f"About {counted(seconds, 'more second')} should decide {which}:", "fact")
    yield Verbatim(shlex.join(command))
