"""The manual is true: its examples run, its links lead somewhere, and it has every key."""

import re
import shlex
from pathlib import Path

import pytest

from orchestrator.models.synthetic import write_once
from orchestrator.spec.models import Synthetic
from tests.support import ROOT, call_cli, default_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    sweeps = [
        words[1:]
        for words in shell_examples()
        if words[:1] == ["orchestrator"] and (words[1] == "ab" or "+sweep=" in " ".join(words))
    ]
    assert len(sweeps) >= 10
    for words in sweeps:
        status, out, err = call_cli(capsys, *words, "dry_run=true")
        assert (status, "Jobs: fewest" in out) == (0, True), (words, err)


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
