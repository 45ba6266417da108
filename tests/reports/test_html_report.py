"""The HTML report, as Chromium shows it."""

import itertools
import random
from pathlib import Path

import pytest

from orchestrator.reports.formats import write_reports
from orchestrator.runners.outcome import Outcome
from tests.foreign_files import as_jsonl, record, summary, table, write
from tests.support import call_cli, need_program, read_json, scripted_run

LABELS = """svg => {
    const frame = svg.getBoundingClientRect();
    return [...svg.querySelectorAll('text')].map(text => {
        const box = text.getBoundingClientRect();
        return {text: text.textContent, left: box.left - frame.left, right: box.right - frame.left,
                middle: (box.top + box.bottom) / 2, height: box.height, room: frame.width};
    });
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = need_program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens a file offline. Any further request, dialog or error fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 800})
    page, surprises = context.new_page(), []
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda what: surprises.append(what))
    page.on("request", lambda own: own.is_navigation_request() or surprises.append(own.url))

    def open_file(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_file
    context.close()
    assert surprises == []


def noisy(times):
    noise = random.Random(1)
    return lambda case, arm: [times[arm] * noise.lognormvariate(0, 0.02) for _ in range(5)]


def from_cli(capsys, *arguments):
    status, output, _ = call_cli(capsys, *arguments, "--format=html")
    assert status == 0
    return write("page.html", output)


def labels(page, section):
    return page.locator(f"#{section} svg").first.evaluate(LABELS)


def test_two_arms_on_one_case(show):
    source = scripted_run(noisy({"old": 0.2, "new": 0.1}), arms=("old", "new"))
    write_reports(source, "config")
    page = show("run/report.html")
    speedup = f"{read_json('run/result.json')['comparisons'][0]['speedup']:.2f}×"
    assert page.inner_text("h1").startswith(f"new is {speedup} as fast as old")
    assert speedup in Path("run/report.md").read_text()

    found = {label["text"]: label for label in labels(page, "speedups")}
    assert {"new", speedup, "faster"} <= found.keys()
    band, frame = (page.locator(f"#speedups {s}").bounding_box() for s in ("#margin path", "svg"))
    assert band["x"] < frame["x"] + (found["1×"]["left"] + found["1×"]["right"]) / 2
    assert frame["x"] + (found["1×"]["left"] + found["1×"]["right"]) / 2 < band["x"] + band["width"]

    legend = page.locator("#samples .legend span").evaluate_all(
        "all => all.map(e => e.style.color)"
    )
    fills = page.locator("#samples use[style*='0.45']").evaluate_all(
        "all => all.map(e => e.style.fill)"
    )
    sample_counts = [row.sample_count for row in source.result.measurements]
    assert len(set(legend)) == 2
    assert [fills.count(colour) for colour in legend] == sample_counts
    assert source.system["host"] in page.inner_text("#system")
    assert page.inner_text("#repeat .command") == "orchestrator"


def test_eight_arms_on_sixty_cases_stay_legible_and_small(show):
    times = {f"backend_{index}:rows={index}": 1 + index / 4 for index in range(8)}
    cases = [{"model": f"model-{n // 10}", "n": 1024 * n} for n in range(60)]
    source = scripted_run(noisy(times), arms=tuple(times), cases=cases, plan={"max_blocks": 5})
    write_reports(source, "config")
    page = show("run/report.html")
    found = labels(page, "speedups")
    rows = [label for label in found if label["text"].startswith("model=")]
    assert len(rows) == 60
    assert all(b["middle"] - a["middle"] >= a["height"] >= 11 for a, b in itertools.pairwise(rows))
    assert all(label["left"] >= -1 and label["right"] <= label["room"] + 1 for label in found)
    assert (
        page.locator("#matrix tbody tr").count() == page.locator("#matrix td .best").count() == 60
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 1200
    assert Path("run/report.html").stat().st_size < 1.5e6


def test_stages_and_failures_are_shown(show):
    def script(case, arm):
        if arm == "broken":
            return Outcome(status="wrong_result", cause="row 7 differs", excerpt="<b>1 != 2</b>")
        return Outcome(samples=[2.0], stages={"score": [1.0 if arm == "a" else 0.5]})

    write_reports(scripted_run(script, arms=("a", "b", "broken")), "config")
    page = show("run/report.html")
    assert {"b · score", "2.00×", "failed"} <= {label["text"] for label in labels(page, "speedups")}
    assert "row 7 differs" in page.inner_text("#failures summary")
    assert page.inner_text("#failures pre") == "<b>1 != 2</b>"


def test_a_run_in_which_everything_failed_has_a_page(show):
    write_reports(scripted_run(lambda case, arm: Outcome(status="hang", cause="stuck")), "config")
    assert show("run/report.html").inner_text("h1") == "Nothing could be measured."


def test_names_stay_text_in_tables_and_plots(show):
    names = ("<script>alert(1)</script>", "</svg><img src=x>", "$\\bad{$ 模型")
    script = noisy(dict.fromkeys(names, 1.0))
    cases = [{"model": name} for name in names[:2]]
    source = scripted_run(script, arms=names, cases=cases, name=names[0], plan={"max_blocks": 2})
    write_reports(source, "config")
    page = show("run/report.html")
    assert page.locator("script, img").count() == 0
    assert page.title() == names[0]
    assert page.locator("#matrix th").all_inner_texts()[1:] == list(names)
    assert set(names[1:]) <= {label["text"] for label in labels(page, "speedups")}


def test_foreign_logs_get_values_a_matrix_and_their_samples(show, capsys):
    write("logs/m__rocm.log", table({"pp512": 683, "tg128": 13.8}))
    write("logs/m__metal.log", "main: error: failed to load model 'm.gguf'")
    write("logs/m__vulkan.jsonl", as_jsonl([record(rate=500, samples_ts=[499, 500, 501])]))
    page = show(from_cli(capsys, "report", "logs"))
    assert page.inner_text("h1").startswith("rocm leads on 1 of 1 case")
    assert "t/s, higher is better" in {label["text"] for label in labels(page, "values")}
    cells = page.locator("#matrix td").all_inner_texts()
    assert cells == ["m", "⚠ load error", "683 pp / 13.8 tg", "500 pp"]
    assert "vulkan" in {label["text"] for label in labels(page, "samples")}
    assert "logs/m__metal.log" in page.inner_text("#failures")


def test_a_comparison_opens_with_what_changed(show, capsys):
    for name, rate in (("old", 100), ("new", 110)):
        write(f"{name}/summary.json", summary(("m", "x", "pp512", rate)))
        write(f"{name}/system-state.json", {"tuned_profile": name})
    page = show(from_cli(capsys, "compare", "old", "new"))
    assert page.inner_text("h1").startswith("Speed changed by +10.0%")
    assert page.locator("section").first.locator("td").all_inner_texts()[1:] == [
        "tuned_profile",
        "old",
        "new",
    ]
    assert page.inner_text("#table .good") == "+10.0%"
