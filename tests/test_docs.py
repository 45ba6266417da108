"""The manual is true: its examples run, its links lead somewhere, and it has every key."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks.__main__ import BENCHMARKS
from orchestrator.runners.llama.models import Synthetic
from orchestrator.runners.llama.synthetic import write_once
from tests.git_support import Repo
from tests.support import ROOT, call_cli, default_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ON_SLURM = ROOT / "docs" / "jobs" / "cluster.md"


def shell_examples():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            lines = block.replace("\\\n", " ").splitlines()
            yield from (shlex.split(line, comments=True) for line in lines)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_sweep_in_the_docs_composes(capsys, model_cache):
    Path("examples").symlink_to(ROOT / "examples")
    Path("mine.cl").symlink_to(ROOT / "kernels" / "gemv_simple.cl")
    small = Synthetic(layers=1, embedding=64, feed_forward=64, heads=2, kv_heads=2, vocabulary=64)
    Path("model.gguf").symlink_to(write_once(small))
    Path("models").mkdir()
    shutil.copy("model.gguf", "models")
    Path("sample.txt").write_text("Why?\n")
    sweeps = [
        words[1:]
        for words in shell_examples()
        if words[:1] == ["orchestrator"] and (words[1] == "ab" or "+sweep=" in " ".join(words))
        # These need commits, which tests/cli/test_bisect.py makes.
        if words[1] != "bisect" and "--rev" not in words
    ]
    assert len(sweeps) >= 10
    for words in sweeps:
        status, out, err = call_cli(capsys, *words, "dry_run=true")
        assert (status, "Jobs: fewest" in out) == (0, True), (words, err)


def test_every_sweep_file_in_the_docs_composes(capsys):
    texts = (page.read_text() for page in PAGES if page != ON_SLURM)
    files = [f for t in texts for f in re.findall(r"```yaml\n(# @package.*?)```", t, re.DOTALL)]
    assert len(files) >= 4
    shutil.copytree(ROOT / "examples" / "own_kernel", "own")
    Path("own/models").mkdir()
    for name in ("small", "large"):
        Path(f"own/models/{name}.gguf").touch()
    Path("own/prompts.txt").write_text("Why?\n")
    for text in files:
        Path("own/sweep/shown.yaml").write_text(text)
        status, out, err = call_cli(capsys, "-cd", "own", "+sweep=shown", "dry_run=true")
        assert (status, "Comparisons:" in out) == (0, True), (text, err)


def test_the_multirun_for_slurm_composes(capsys, monkeypatch):
    page, repo = ON_SLURM.read_text(), Repo(Path("project").absolute())
    files = dict(re.findall(r"`(sweep/\w+\.yaml)`.*?```yaml\n(.*?)```", page, re.DOTALL))
    repo.commit(files)
    repo.commit({"Makefile": "prog:\n"})
    monkeypatch.chdir("project")
    [line] = re.findall(r"\$ orchestrator (-m .*)", page)
    status, out, err = call_cli(capsys, *shlex.split(line), "dry_run=true")
    assert (status, out.count("Comparisons:")) == (0, 2), err


def test_make_bench_runs_what_the_figures_name_and_nothing_else():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("benchmarks.md", "kernels.md"))
    sources = {path.stem: path.read_text() for path in (ROOT / "benchmarks").glob("[a-z]*.py")}
    assert set(BENCHMARKS) == {name for name, text in sources.items() if "__main__" in text}
    assert [name for name in BENCHMARKS if not re.search(rf"(ARGS=|\n\| `){name}`", pages)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_reference_has_every_key():
    keys = []
    for key, value in default_config().items():
        keys += (
            [f"{key}.{inner}" for inner in value] if value and isinstance(value, dict) else [key]
        )
    reference = (ROOT / "docs" / "config.md").read_text()
    assert [key for key in keys if f"`{key}`" not in reference] == []
