"""`init`'s sweeps work, and the schema takes every real file and no typo."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from orchestrator.app.init import schema_text
from orchestrator.spec.kinds import shipped_kinds
from tests.support import ROOT, by_arm, call_cli


@pytest.fixture(scope="module")
def schema():
    document = json.loads(schema_text(print))
    Draft7Validator.check_schema(document)
    return Draft7Validator(document)


def faults(schema, text):
    return [
        f"{error.json_path}: {error.message}" for error in schema.iter_errors(yaml.safe_load(text))
    ]


@pytest.mark.parametrize("kind", shipped_kinds())
def test_every_kind_has_a_sweep_with_something_to_compare(capsys, monkeypatch, schema, kind):
    for name in ("libggml-base.so", "libggml-cpu.so"):
        Path(name).touch()
    monkeypatch.setenv("GGML_LIB_DIR", str(Path.cwd()))
    status, out, _ = call_cli(capsys, "init", kind)
    assert status == 0
    sweep = Path(f"benchmarks/sweep/{kind}.yaml")
    assert faults(schema, sweep.read_text()) == []
    assert (sweep.parent / re.search(r"\$schema=(\S+)", sweep.read_text())[1]).is_file()
    status, out, err = call_cli(capsys, *out.split("orchestrator ")[-1].split(), "dry_run=true")
    assert (status, "Comparisons:" in out) == (0, True), err


@pytest.mark.parametrize("kind", ["opencl", "python", "c"])
def test_it_runs_and_gives_right_answers(capsys, kind):
    call_cli(capsys, "init", kind, "mine")
    quick = ["plan=bracket", "cache=warm", "tracking.enabled=false", "hydra.run.dir=run"]
    status, _, err = call_cli(capsys, "-cd", "mine", f"+sweep={kind}", "check=true", *quick)
    assert status == 0, err
    assert [row.status for row in by_arm("run").values()] == ["ok", "ok"]


def test_nothing_is_overwritten_and_nothing_is_half_written(capsys):
    Path("saxpy.py").write_text("mine")
    status, _, err = call_cli(capsys, "init", "opencl", ".")
    assert (status, "saxpy.py exists" in err) == (2, True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("saxpy.py", "mine")]
    assert [call_cli(capsys, "init", kind)[0] for kind in ("python", "python", "command")] == [
        0
    ] * 3
    assert "Did you mean 'opencl'" in call_cli(capsys, "init", "opencll")[2]


def test_every_real_file_fits_the_schema(schema):
    folders = ("conf", "examples", "tests/data/release-0.1.0")
    files = [path for folder in folders for path in (ROOT / folder).rglob("sweep/*.yaml")]
    texts = {str(path): path.read_text() for path in files if "sqlite_runner" not in path.parts}
    texts["config"] = (ROOT / "conf/config.yaml").read_text()
    for path in (ROOT / "conf/backends").glob("*.yaml"):
        texts[str(path)] = yaml.safe_dump({"backends": yaml.safe_load(path.read_text())})
    for page in (ROOT / "docs").rglob("*.md"):
        shown = re.findall(r"```yaml\n(# @package.*?)```", page.read_text(), re.DOTALL)
        texts |= {f"{page.name} {number}": text for number, text in enumerate(shown)}
    assert len(texts) > 40
    assert {name: own for name, text in texts.items() if (own := faults(schema, text))} == {}


@pytest.mark.parametrize(
    "text",
    [
        "baselin: a",
        "plan: {budget: 10}",
        "plan: {order: abab}",
        "plan: {warmup: atuo}",
        "plan: {samples: 0}",
        "tracking: {enabled: maybe}",
        "backends: {a: {runner: comand}}",
        "backends: {a: {runner: command, agrv: ls}}",
        "backends: {a: {runner: command, source: a.cl}}",
        "backends: {a: {runner: command, timing: cpu}}",
        "backends: {a: {global_sise: n}}",
        "grid: {n: {a: 1}}",
    ],
)
def test_a_typo_does_not_fit(schema, text):
    assert faults(schema, text)


def test_what_hydra_fills_in_fits(schema):
    text = """
    plan: {budget_s: "${oc.decode:${oc.env:BUDGET}}", samples: "???", metrics: seconds}
    grid: {n: "${vary.n}"}
    backends: {a: {argv: [sleep, 1]}, b: "${backends.a}", c: {runner: command, argv: [sleep, 1]}}
    """
    assert faults(schema, text) == []
