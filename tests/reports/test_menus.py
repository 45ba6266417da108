"""What to run in each amount of memory, and speed by depth."""

import pytest

from orchestrator.analysis.result import Comparison, Measurement, Note, Result
from orchestrator.llama_output.names import shared_stem
from orchestrator.reports.answer import answer
from orchestrator.reports.depths import depth_sheet
from orchestrator.reports.markdown import render_markdown
from orchestrator.reports.menu_table import size
from orchestrator.reports.menus import menus

MIB = 2**20
SPEED = {"metric": "tokens_per_sec", "unit": "t/s", "better": "higher"}


def row(arm, value, test="tg8", status="ok", **more):
    return Measurement(
        case={"test": test}, arm=arm, status=status, value=value, blocks=9, **SPEED, **more
    )


def model(arm, speed, mib, divergence=None, **more):
    figures = {"peak_memory_bytes": mib * MIB}
    if divergence is not None:
        figures |= {"kl_divergence": divergence, "quality_reference": "f16"}
    if divergence:
        figures |= {"kl_divergence_error": divergence / 20, "kl_tokens": 510}
        figures |= {"same_top_token_pct": 100 - 100 * divergence}
    return row(arm, speed, model=arm, **figures, **more)


def result_of(*rows, spread=1.01, notes=()):
    first = {own.case["test"]: own for own in reversed(rows)}
    comparisons = []
    for own in rows:
        if own is not (base := first[own.case["test"]]) and own.value:
            ratio = own.value / base.value
            bounds = {"speedup": ratio, "low": ratio / spread, "high": ratio * spread}
            verdict = "faster" if bounds["low"] > 1 else "undecided"
            fixed = {"metric": own.metric, "blocks": 9, "alpha": 0.05, "stop_reason": "decided"}
            pair = {"case": own.case, "baseline": base.arm, "arm": own.arm}
            comparisons.append(Comparison(**pair, **fixed, **bounds, verdict=verdict))
    return Result(name="s", measurements=rows, comparisons=comparisons, notes=notes)


def ladder(*rows, **options):
    [menu] = menus(result_of(*rows, **options))
    return [option.name for option in menu.ladder]


F16, Q8, Q4 = model("f16", 10, 300, 0), model("q8", 15, 180, 0.002), model("q4", 20, 130, 0.3)


def test_the_answer_ends_with_what_to_run_in_each_amount_of_memory():
    assert answer(result_of(F16, Q8, Q4))[-3:] == [
        "For the best quality, in 300 MiB of memory, run f16.",
        "In 180 MiB, run q8. Its KL divergence from f16 is 0.00200, and it picks another next "
        "token 0.2% of the time. Beside f16: 1.50× as fast on tg8.",
        "In 130 MiB, run q4. Its KL divergence from f16 is 0.300, and it picks another next "
        "token 30.0% of the time. Beside f16: 2.00× as fast on tg8.",
    ]
    assert "| q4 | 130 MiB | 0.300 ± 0.015 | 70.0% | 20.0 |" in render_markdown(result_of(F16, Q4))


def test_more_memory_must_buy_quality_or_a_speed_that_is_shown():
    assert ladder(F16, Q4, model("worse", 40, 140, 0.5)) == ["q4", "f16"]
    assert ladder(F16, Q4, model("alike", 20.1, 140, 0.29)) == ["q4", "f16"]
    assert ladder(F16, Q4, model("quick", 30, 140, 0.31)) == ["q4", "quick", "f16"]
    assert ladder(F16, Q4, model("quick", 30, 140, 0.31), spread=2) == ["q4", "f16"]
    assert ladder(F16, Q4, model("better", 5, 131, 0.1)) == ["better", "f16"]
    assert ladder(F16, Q4, model("unknown", 50, 50)) == ["q4", "f16"]


def test_an_arm_needs_the_memory_of_its_largest_test_and_must_pass_every_test():
    deep = {"test": "tg8 @ d999"}
    rows = [model("f16", 5, 400, 0, **deep), model("q4", 9, 230, 0.3, **deep)]
    [menu] = menus(result_of(F16, Q8, Q4, *rows, row("q8", None, status="out_of_memory", **deep)))
    assert [(each.name, each.memory / MIB) for each in menu.options] == [("f16", 400), ("q4", 230)]


@pytest.mark.parametrize(
    ("other", "expected"),
    [({"peak_vram_bytes": 7}, ("GPU memory", 8)), ({}, ("buffers", 9))],
)
def test_a_process_peak_never_stands_for_an_arm_on_a_gpu(other, expected):
    on_gpu = model("a", 1, 1, peak_vram_bytes=8, gpu_buffer_bytes=6, buffer_bytes=9)
    [menu] = menus(result_of(on_gpu, model("b", 1, 300, buffer_bytes=5, **other)))
    assert (menu.memory_noun, menu.options[0].memory) == expected


def test_without_a_fit_reference_nothing_is_advised():
    assert answer(result_of(model("a", 1, 300), model("b", 2, 2000)))[-2:] == [
        "The memory needed: 1.96 GiB for b and 300 MiB for a.",
        "To learn what each loses in quality, add quality.text=FILE.",
    ]
    told = answer(result_of(F16, Q4, notes=[Note(kind="poor_reference", text="")]))
    assert "most precise arm the baseline" in told[-1]
    assert menus(result_of(row("a", 1), row("b", 2))) == []


def test_a_size_is_never_rounded_down():
    sizes = [100 * MIB, 100.01 * MIB, 0.5 * MIB, 2**30 + MIB]
    assert [*map(size, sizes)] == ["100 MiB", "101 MiB", "0.500 MiB", "1.01 GiB"]


def test_a_label_loses_only_whole_words_that_all_share():
    assert shared_stem(["Qwen2.5-7B-Q4_0", "Qwen2.5-7B-Q4_K_M"]) == "Qwen2.5-7B-"
    assert shared_stem(["Qwen2.5-Q4_0", "Qwen2.7-Q4_0"]) == shared_stem(["a-b"]) == ""
    assert shared_stem(["m.Q4_0", "m.f16"]) == "m."


def test_depths_make_a_curve_for_each_arm_with_gaps_where_it_failed():
    depths = ["tg8", "tg8 @ d64", "tg8 @ d4096"]
    steady = [row("a", value, test) for value, test in zip((80, 40, 20), depths, strict=True)]
    failing = [row("b", 40, depths[0]), row("b", 40, depths[1])]
    failing += [row("b", None, depths[2], status="timeout")]
    _, grid = depth_sheet(result_of(*steady, *failing, row("a", 5, "pp8")))
    assert [header.text for header in grid.headers] == ["arm", "0", "64", "4,096", "curve", "kept"]
    assert [[cell.text for cell in own] for own in grid.rows] == [
        ["a", "80.0", "40.0", "20.0", "███▇▇▆▆▅▅▄▄▄▄▃▃▃▃", "25%"],
        ["b", "40.0", "40.0", "timeout", "▅▅▅▅▅▅▅▅·········", "100%"],
    ]
    assert answer(result_of(*steady)) == ["tg8 goes from 80.0 t/s at depth 0 to 20.0 at 4,096."]
    assert depth_sheet(result_of(steady[1], row("a", 5, "pp8"))) == []
