"""The HTML report, as Chromium shows it."""

import json
import math
import random
import re
from pathlib import Path

import pytest

from orchestrator.plugin import Metric, Outcome
from orchestrator.reports.formats import write_reports
from tests.foreign_files import CORPUS, as_jsonl, needs_corpus, record, summary, table, write
from tests.support import call_cli, need_program, read_json, scripted_run

CUT_OFF = """() => [...document.querySelectorAll('p, td, th, dd, pre, text, .strip span')]
    .filter(element => {
        const box = element.getBoundingClientRect();
        const frame = (element.closest('svg') ?? document.body).getBoundingClientRect();
        return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1);
    })
    .map(element => element.textContent)"""
WORST_CONTRAST = """() => {
    const light = colour => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map(part => (part / 255) ** 2.2);
        return 0.05 + 0.2126 * r + 0.7152 * g + 0.0722 * b;
    };
    const paper = light(getComputedStyle(document.body).backgroundColor);
    const inks = [...document.querySelectorAll('h1, p, a, td span, th, svg text')]
        .map(own => light(getComputedStyle(own)[own.matches('text') ? 'fill' : 'color']));
    return [paper, Math.min(...inks.map(ink => Math.max(ink / paper, paper / ink)))];
}"""
SIZES = (256, 1024, 4096, 16384)


@pytest.fixture(scope="module")
def browser():
    chromium = need_program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since each starts a process. With what should never happen in it."""
    page, surprises = browser.new_page(offline=True), []
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda what: surprises.append(what))
    page.on("request", lambda own: own.is_navigation_request() or surprises.append(own.url))
    return page, surprises


@pytest.fixture
def show(tab):
    """Opens a file offline. Any further request, dialog or error fails the test."""
    page, surprises = tab
    surprises.clear()

    def open_file(path):
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_file
    assert surprises == []


@pytest.fixture(scope="module")
def kernel_report(tmp_path_factory):
    """`small` wins up to n=1024, and `large` and its `twin` above that and overall."""
    noise = random.Random(1)

    def script(case, arm):
        n = case["n"]
        factor = {"plain": 4, "slow": 8, "small": 0.8 if n <= 1024 else 2}.get(arm, 1)
        peaks = {"peak_gflops": 100, "peak_gb_per_sec": 20}
        return Outcome(
            samples=[n * 1e-6 * factor * noise.lognormvariate(0, 0.01) for _ in range(3)],
            facts={"flops": n * 2e4, "bytes": n * 1e4, **peaks},
        )

    source = scripted_run(
        script,
        tmp_path_factory.mktemp("kernels") / "run",
        arms=("plain", "slow", "small", "large", "twin"),
        cases=[{"n": n} for n in SIZES],
        plan={"rounds": 2, "min_blocks": 10, "max_blocks": 10},
    )
    return page_of(source)


def noisy(times):
    noise = random.Random(1)
    return lambda case, arm: [times[arm] * noise.lognormvariate(0, 0.02) for _ in range(5)]


def page_of(source):
    write_reports(source, "config")
    return source.path / "report.html"


def from_cli(capsys, *arguments):
    status, output, _ = call_cli(capsys, *arguments, "--format=html")
    assert status == 0
    return write("page.html", output)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def rows(page, section):
    """The cells that have text, of the rows that show."""
    return page.locator(f"#{section} tbody tr:not([hidden])").evaluate_all(
        "all => all.map(row => [...row.cells].map(own => own.textContent.trim()).filter(Boolean))"
    )


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def assert_reads_everywhere(page):
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    for width, scheme in ((390, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(CUT_OFF) == []
        paper, contrast = page.evaluate(WORST_CONTRAST)
        assert (paper < 0.1, contrast > 4.5) == (scheme == "dark", True)


def test_two_arms_on_one_case(show):
    source = scripted_run(noisy({"old": 0.2, "new": 0.1}), arms=("old", "new"))
    page = show(page_of(source))
    [stored] = read_json("run/result.json")["comparisons"]
    change, interval = f"{stored['speedup']:.2f}× as fast", "{low:.2f}–{high:.2f}".format(**stored)
    assert page.inner_text("h1").startswith(f"new is {change} as old")
    old, new = rows(page, "speedups")
    assert (old[-1], new[0], new[2:]) == ("baseline", "new", [change, interval, "faster"])
    for marker, tick in zip(page.locator("#speedups b").all(), ("1×", "2×"), strict=True):
        at, _ = centre(page.locator("#speedups th").get_by_text(tick, exact=True))
        assert centre(marker)[0] == pytest.approx(at, abs=8)

    legend = page.locator("#samples .legend span").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    fills = page.locator("#samples use[style*='0.45']").evaluate_all(
        "all => all.map(e => getComputedStyle(e).fill)"
    )
    sample_counts = [row.sample_count for row in source.result.measurements]
    assert len(set(legend)) == 2
    assert [fills.count(colour) for colour in legend] == sample_counts
    assert source.system["host"] in page.inner_text("#system")
    assert page.inner_text("#repeat > pre") == "orchestrator"


def test_ties_are_told_and_shown_as_ties(show, kernel_report):
    page = show(kernel_report)
    assert re.match("(large and twin|twin and large) are the fastest", page.inner_text("h1"))
    assert set(texts(page, "#overall .unbeaten td:first-child")) == {"large", "twin"}
    assert rows(page, "overall")[-1][:2] == ["slow", "2.00× as long"]
    assert (page.locator("#matrix .best").count(), page.locator("#matrix .tied").count()) == (2, 4)
    assert_reads_everywhere(page)


def test_curves_have_bands_and_a_mark_where_the_best_arm_changes(show, kernel_report):
    curves = show(kernel_report).locator("#curves")
    assert curves.locator("[style*='opacity: 0.18']").count() == 5
    left, right = (centre(curves.get_by_text(n, exact=True))[0] for n in ("1024", "4096"))
    assert left < centre(curves.locator("[style*=dasharray]"))[0] < right
    remark = curves.locator("figure .caption").inner_text()
    assert re.fullmatch(r"Best: small from 256 to 1024; .* \(tied\) from 4096 to 16384.", remark)


def test_the_roofline_puts_a_kernel_at_its_intensity_and_rate(show, kernel_report):
    roofline = show(kernel_report).locator("#roofline")
    assert "20.0 GB/s and 100 GFLOPS" in roofline.inner_text()
    x, y = centre(roofline.locator("use[style*=arm3]").first)
    assert x == pytest.approx(centre(roofline.get_by_text("2", exact=True))[0], abs=3)
    assert y == pytest.approx(centre(roofline.get_by_text("20", exact=True))[1], abs=4)


def test_long_tables_sort_and_filter_and_links_lead_to_sections(show, kernel_report):
    page = show(kernel_report)
    assert texts(page, "nav a") == texts(page, "h2")
    page.click("nav >> text=Speedups")
    assert page.locator("section:target h2").inner_text() == "Speedups"
    assert 0 < page.locator("#speedups h2").bounding_box()["y"] < 100
    at_first = rows(page, "speedups")

    page.fill("#speedups input", "SLOW 4096")
    assert [row[0] for row in rows(page, "speedups")] == ["n=4096", "slow"]
    assert page.inner_text("#speedups output") == "1 of 20 rows"
    page.fill("#speedups input", "")

    header = page.locator("#speedups th").get_by_text("value")
    header.click()
    values = [row[1].replace(",", "").split() for row in rows(page, "speedups")]
    seconds = [float(number) * {"µs": 1e-6, "ms": 1e-3}[unit] for number, unit in values]
    assert (len(seconds), seconds) == (20, sorted(seconds))
    header = page.locator("#speedups th").get_by_text("change")
    header.click()
    assert [row[0] for row in rows(page, "speedups")][:4] == 4 * ["slow"]
    header.click(click_count=2)
    assert rows(page, "speedups") == at_first


def test_a_matrix_without_the_baseline_speaks_of_its_own_arms(show, kernel_report, capsys):
    chosen = "--backend=small", "--backend=slow"
    page = show(from_cli(capsys, "report", kernel_report.parent, *chosen))
    assert page.inner_text("h1").startswith("small leads on 4 of 4 cases; no verdict compares")
    assert "large" not in page.inner_text("header") + page.inner_text("#curves")


def test_a_second_question_gets_a_page_of_its_own(show, kernel_report, capsys):
    question = "--baseline=large", "--pairs", "--skip=twin", "--skip=slow", "--only=n=4096"
    page = show(from_cli(capsys, "report", kernel_report.parent, *question))
    assert page.inner_text("h1") == "large is the fastest."
    assert [(row[0], row[-1]) for row in rows(page, "speedups")] == [
        ("against large", "against large"),
        *[("large", "baseline"), ("plain", "slower"), ("small", "slower")],
        ("against plain", "against plain"),
        *[("plain", "baseline"), ("small", "faster")],
    ]
    assert texts(page, "#samples .legend li") == ["● large", "■ plain", "▲ small"]


def test_it_reads_without_scripts(browser, show, kernel_report):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto(kernel_report.as_uri())
        assert page.locator("input").count() == 0
        assert page.inner_text("body") == show(kernel_report).inner_text("body")


def test_two_varied_keys_get_a_heat_map_and_the_winner_its_settings(show):
    arms = [("mine", {"ROWS": n, "LOCAL": size}) for n in (1, 2, 4) for size in (64, 16)]
    noise = random.Random(1)

    def script(_, arm):
        count, size = map(int, re.findall(r"\d+", arm))
        if (count, size) == (4, 16):
            return Outcome("load_error", "too many registers", permanent=True)
        return (1 + abs(math.log2(count / 2))) * 128 / size * noise.lognormvariate(0, 1e-4)

    config = {"backends": {"mine": {"runner": "command", "argv": ["true"]}}}
    page = show(page_of(scripted_run(script, arms=arms, **config)))
    assert texts(page, ".heat thead th") == ["ROWS", "LOCAL", "16", "64"]
    assert rows(page, "heat-map")[1:] == [["2", "8.00 s", "2.00 s"], ["4", "load error", "4.00 s"]]
    assert texts(page, ".heat .unbeaten") == ["2.00 s"]
    heats = page.locator(".heat td[style]").evaluate_all(
        "all => all.map(e => Number(e.style.getPropertyValue('--heat')))"
    )
    assert heats == pytest.approx([0, 2 / 3, 1 / 3, 1, 2 / 3], abs=0.01)
    assert "vary.ROWS=2" in page.inner_text("#next")
    assert_reads_everywhere(page)


def test_each_metric_has_its_plot_in_which_right_is_better(show):
    values = {"a": (1, 2**20, 0.6), "b": (0.5, 2**21, 0.9), "c": (2, 2**22, 0.99)}
    noise = random.Random(1)

    def script(_, arm):
        seconds, memory, recall = values[arm]
        return Outcome(
            samples=[seconds * noise.lognormvariate(0, 1e-4)],
            series={"peak_memory_bytes": [memory], "recall": [recall]},
            metrics=[Metric(name="recall", unit="", better="higher")],
        )

    plan = {"metrics": ["seconds", "peak_memory_bytes", "recall"]}
    page = show(page_of(scripted_run(script, arms=values, plan=plan)))
    assert texts(page, "#speedups h3") == ["time", "memory", "recall"]
    assert [(row[1], row[2], row[4]) for row in rows(page, "speedups")[1::3]] == [
        ("500 ms", "2.00× as fast", "faster"),
        ("2.00 MiB", "2.00× the memory", "larger"),
        ("0.900", "1.50× the recall", "better"),
    ]
    xs = [centre(marker)[0] for marker in page.locator("#speedups b").all()]
    assert [b > a for a, b in zip(xs[::3], xs[1::3], strict=True)] == [True, False, True]
    assert texts(page, "#samples figcaption") == ["time", "memory", "recall"]

    remarks = texts(page, "#trade-offs figure .caption")
    assert remarks == [f"Behind another arm on both: {arm}." for arm in ("c", "a")]
    memory = page.locator("#trade-offs figure").first
    a, b = (centre(memory.locator(f"use[style*=arm{shade}]")) for shade in (0, 1))
    assert (b[0] > a[0], b[1] > a[1]) == (True, True)  # faster, and further down


def test_many_comparisons_stay_small_and_keep_their_losses(show):
    def script(case, arm):
        return {"b0": 1.0, "b7": 1.1 if case["n"] == 7 else 0.5}.get(arm, 0.25)

    arms, cases = [f"b{index}" for index in range(8)], [{"n": n} for n in range(60)]
    path = page_of(scripted_run(script, arms=arms, cases=cases, plan={"max_blocks": 3}))
    page = show(path)
    assert texts(page, "#speedups td:has-text('as long')") == ["1.100× as long"]
    assert "Left out: the 20 smallest differences." in page.text_content("#speedups")
    assert len(rows(page, "matrix")) == 60
    assert path.stat().st_size < 1.5e6


def test_stages_and_failures_are_shown(show):
    def script(case, arm):
        if arm == "broken":
            return Outcome(status="wrong_result", cause="row 7 differs", excerpt="<b>1 != 2</b>")
        return Outcome(samples=[2.0], stages={"score": [1.0 if arm == "a" else 0.5]})

    page = show(page_of(scripted_run(script, arms=("a", "b", "broken"))))
    by_name = {row[0]: row[1:] for row in rows(page, "speedups")}
    assert (by_name["b · score"][1], by_name["broken"]) == ("2.00× as fast", ["failed"])
    assert "row 7 differs" in page.inner_text("#failures summary")
    assert page.inner_text("#failures pre") == "<b>1 != 2</b>"


def test_no_failure_is_dropped_without_a_word(show):
    def script(case, arm):
        return Outcome("hang", "stuck", excerpt=f"log {case['n']}", permanent=True)

    arms, cases = [f"b{index}" for index in range(12)], [{"n": n} for n in range(13)]
    page = show(page_of(scripted_run(script, arms=arms, cases=cases)))
    assert page.inner_text("h1") == "Nothing could be measured."
    assert texts(page, "#failures summary") == [f"hang {arm} on 13 casesstuck" for arm in arms]
    last = page.locator("#failures details").last.text_content()
    assert "3 more, without their excerpts: n=10; n=11; n=12." in last


def test_names_stay_text_in_tables_and_plots(show):
    names = ("<script>alert(1)</script>", "</svg><img src=x>", "$\\bad{$ 模型 #1c2330")
    cases = [{"model": names[1], names[2]: n} for n in (1, 2)]
    script = noisy(dict.fromkeys(names, 1.0))
    source = scripted_run(script, arms=names, cases=cases, name=names[0], plan={"max_blocks": 2})
    page = show(page_of(source))
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.title().startswith(names[0])
    assert texts(page, "#matrix th")[1:] == list(names)
    assert names[2] in texts(page, "#curves svg text")


def test_machines_show_their_differences_and_a_hash_is_told_once(show, capsys):
    for host in ("north", "south"):
        scripted_run(lambda case, arm: 1.0, host, cases=[{"model": host}])
        manifest = read_json(f"{host}/manifest.json")
        manifest["system"] = {"host": host, "kernel": "6.1", "governor": f"{host}-governor"}
        for arm in manifest["arms"]:
            arm["identity"] = {"binary_sha256": 64 * "f"}
        Path(host, "manifest.json").write_text(json.dumps(manifest))
    page = show(from_cli(capsys, "report", "north", "south"))
    assert ["governor", "north-governor", "south-governor"] in rows(page, "system")
    assert texts(page, "#system dt") == ["kernel"]
    assert page.inner_text("#system").count(64 * "f") == 1
    assert_reads_everywhere(page)


def test_foreign_logs_get_values_a_matrix_and_their_samples(show, capsys):
    write("logs/m__rocm.log", table({"pp512": 683, "tg128": 13.8}))
    write("logs/m__metal.log", "main: error: failed to load model 'm.gguf'")
    write("logs/m__vulkan.jsonl", as_jsonl([record(rate=500, samples_ts=[499, 500, 501])]))
    page = show(from_cli(capsys, "report", "logs"))
    assert page.inner_text("h1").startswith("rocm leads on 1 of 1 case")
    assert ["vulkan", "500 t/s"] in rows(page, "values")
    assert rows(page, "matrix") == [["m", "⚠ load error", "683 pp / 13.8 tg", "500 pp"]]
    assert texts(page, "#samples .legend li") == ["▲ vulkan"]
    assert "logs/m__metal.log" in page.inner_text("#failures")


def test_the_headline_knows_ties_and_the_chosen_filters(show, capsys):
    rates = {"big": (100, 101, 50), "mid": (200, 150, 90), "small": (300, 200, 900)}
    for model, own in rates.items():
        for backend, rate in zip(("rocm", "vulkan", "cpu"), own, strict=True):
            write(f"logs/{model}__{backend}.log", table({"pp512": rate}))

    def headline(*filters):
        return show(from_cli(capsys, "report", "logs", *filters)).inner_text("h1")

    assert headline("--backend=rocm=ROCm", "--backend=vulkan").startswith(
        "ROCm leads on 2 of 3 cases, and is tied for the lead on 1 more;"
    )
    assert headline("--model=small").startswith("cpu leads on 1 of 1 case;")
    assert headline("--model=big").startswith("No arm leads by more than the noise")


@needs_corpus
def test_a_published_matrix_reads_on_a_phone(show, capsys):
    page = show(from_cli(capsys, "report", CORPUS / "matrix-2025"))
    assert len(rows(page, "matrix")) == 18
    assert_reads_everywhere(page)


def test_a_comparison_names_the_model_and_opens_with_its_losses(show, capsys):
    tests = ("pp512", "pp1024", "tg128", "tg256")
    for name, rates in (("old", (100, 100, 100, 100)), ("new", (300, 101, 90, 50))):
        own = [("tiny", "x", test, rate) for test, rate in zip(tests, rates, strict=True)]
        write(f"{name}/summary.json", summary(*own))
        write(f"{name}/system-state.json", {"tuned_profile": name})
    page = show(from_cli(capsys, "compare", "old", "new"))
    assert "model=tiny" in page.inner_text("header")
    assert texts(page, ".chip")[:2] == ["worse: 2", "better: 1"]
    assert [(row[0], row[-1]) for row in rows(page, "results") if row[1:]] == [
        ("test=tg256", "2.00× as long"),
        ("test=tg128", "1.111× as long"),
        ("test=pp512", "3.00× as fast"),
        ("test=pp1024", "1.010× as fast"),
    ]
    assert rows(page, "changes") == [["machine", "tuned_profile", "old", "new"]]
    assert_reads_everywhere(page)


def test_less_time_reads_as_a_gain_in_a_comparison(show, capsys):
    scripted_run(lambda case, arm: 1.0, "old", arms=["a"])
    scripted_run(lambda case, arm: 0.5, "new", arms=["a"])
    page = show(from_cli(capsys, "compare", "old", "new"))
    assert page.inner_text("h1").startswith("Speed changed by +100%")
    assert page.inner_text("#results .good") == "2.00× as fast"
    assert not re.search(r"-\d+(\.\d)?%", page.inner_text("body"))


def test_a_comparison_says_which_side_records_the_machine(show, capsys):
    write("old/summary.json", summary(("a", "x", "pp512", 100)))
    for model, build in (("a", 1), ("b", 2)):
        own = record(build_number=build, build_commit=f"c{build}", gpu_info=f"GPU {build}")
        write(f"new/{model}__x.jsonl", as_jsonl([own]))
    page = show(from_cli(capsys, "compare", "old", "new"))
    assert "on the machine: only the later side records it." in page.inner_text("#changes")
