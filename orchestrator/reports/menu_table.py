"""Memory and quality beside speed, as a table and as advice."""

import math
from collections.abc import Iterator

from orchestrator.analysis.result import Result
from orchestrator.llama_output.names import POOR_REFERENCE, SYNTHETIC, shared_stem
from orchestrator.reports.formatting import significant
from orchestrator.reports.menus import Menu, Option, menus
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet
from orchestrator.reports.wording import labels, listed, wordings

TITLE = "Memory and quality"
_MOST_TESTS = 4
_MOST_TESTS_TOLD = 2
_MOST_MENUS_TOLD = 2
_MOST_RUNGS_TOLD = 8
_MEMORY = "the most that any of these tests took; a longer context takes more"
_DIVERGENCE = "how far its predictions are from those of {}, ± a standard error; 0 is the same"
_SAME_TOP = "same top: how often it picks the same next token, over {:,.0f} tokens of the text"


def menu_sheet(result: Result) -> Sheet:
    sheet: list[Heading | Grid | Remark] = []
    for menu in menus(result):
        sheet += [Heading(": ".join(filter(None, [TITLE, subtitle(menu)]))), menu_grid(menu)]
    return sheet


def subtitle(menu: Menu) -> str:
    """With the part of the models' names that their arms' labels may leave out."""
    names = list(dict.fromkeys(each.first.model or "" for each in menu.options))
    return f"{shared_stem(names)[:-1] if names[1:] else names[0]} {menu.title}".strip()


def menu_grid(menu: Menu) -> Grid:
    first, noun = menu.options[0].first, menu.memory_noun
    tokens = max(each.first.figures.get("kl_tokens", 0) for each in menu.options)
    divergence = f"KL divergence: {_DIVERGENCE.format(first.quality_reference)}"
    headers = [
        Header("arm"),
        Header(noun, True, meaning=f"{noun}: {_MEMORY}"),
        Header("KL divergence", True, meaning=divergence),
        Header("same top", True, meaning=_SAME_TOP.format(tokens)),
        *(Header(f"{test} {first.unit}", True, 2) for test in menu.tests[:_MOST_TESTS]),
    ]
    rows = [list(map(Cell, _texts(option))) for option in menu.options]
    return Grid(headers, [("", rows)]).without_empty_columns()


def menu_advice(result: Result) -> Iterator[str]:
    """Sentences for the answer."""
    found = menus(result)
    if len(found) > _MOST_MENUS_TOLD:
        yield f'The tables "{TITLE}" have what each arm needs and loses.'
        return
    for menu in found:
        for place, sentence in enumerate(_advice(menu, result)):
            yield f"[{menu.title}] {sentence}" if menu.title and not place else sentence


def size(memory: float) -> str:
    """Rounded up, so that it fits."""
    unit, value = ("GiB", memory / 2**30) if memory >= 2**30 else ("MiB", memory / 2**20)
    step = 10.0 ** min(math.floor(math.log10(value)) - 2, 0)
    return f"{significant(step * math.ceil(round(value / step, 6)))} {unit}"


def _texts(option: Option) -> Iterator[str]:
    figures = option.first.figures
    yield from (option.name, size(option.memory) if option.memory else "")
    if option.is_lossy:
        decimals = len(_divergence(option).partition(".")[2])
        yield f"{_divergence(option)} ± {option.error:.{decimals}f}"
        yield f"{figures['same_top_token_pct']:.1f}%"
    else:
        yield from ("0" * (option.divergence == 0), "")
    yield from (significant(row.measurement.value) for row in option.rows[:_MOST_TESTS])


def _divergence(option: Option) -> str:
    """llama-perplexity gives five decimals."""
    value = option.divergence or 0
    return significant(value, 3) if value >= 1e-3 else f"{value:.5f}"


def _advice(menu: Menu, result: Result) -> Iterator[str]:
    first, ladder = menu.options[0].first, menu.ladder
    is_misleading = any(note.kind == POOR_REFERENCE for note in result.notes)
    if is_misleading or not ladder:
        if needs := [f"{size(o.memory)} for {o.name}" for o in menu.options if o.memory]:
            yield f"The {menu.memory_noun} needed: {listed(needs, _MOST_RUNGS_TOLD)}."
        if is_misleading:
            yield "To rank them by quality, make the most precise arm the baseline."
        elif not first.quality_reference:
            yield "To learn what each loses in quality, add quality.text=FILE."
        return
    for place, option in enumerate(ladder[::-1][:_MOST_RUNGS_TOLD]):
        room = size(option.memory or 1)
        where = f"In {room}" if place else f"For the best quality, in {room} of {menu.memory_noun}"
        told = [f"{where}, run {option.name}.", *_cost(option), *_speed(option, menu, result)]
        yield " ".join(told)
    if SYNTHETIC in f"{first.model}{first.case.get('model')}":
        yield "The weights are random, so a trained model will diverge differently."


def _cost(option: Option) -> Iterator[str]:
    if option.is_lossy:
        others = 100 - option.first.figures["same_top_token_pct"]
        yield (
            f"Its KL divergence from {option.first.quality_reference} is {_divergence(option)}, "
            f"and it picks another next token {others:.1f}% of the time."
        )


def _speed(option: Option, menu: Menu, result: Result) -> Iterator[str]:
    words = wordings(result)[option.first.metric]
    pairs = zip(menu.tests, (row.comparison for row in option.rows), strict=True)
    decided = [(test, row) for test, row in pairs if row and row.verdict in ("faster", "slower")]
    if 0 < len(decided) <= _MOST_TESTS_TOLD:
        changes = listed([f"{words.change(row)} on {test}" for test, row in decided])
        yield f"Beside {labels(result).get(decided[0][1].baseline)}: {changes}."
