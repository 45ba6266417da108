"""Another package's runner kind, really installed, and used through the command line."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from orchestrator.journal.records import Job
from orchestrator.plugin import Outcome
from tests.git_support import Repo
from tests.support import ROOT, by_arm, call_cli, read_journal, write_sweep

EXAMPLE = ROOT / "examples" / "sqlite_runner"
SMALL = ["grid.rows=5000", "plan.rounds=3", "tracking.enabled=false", "hydra.run.dir=run"]
SMALL += ["plan.budget_s=600"]
FAULTY = """
from orchestrator.plugin import Backend, Outcome, Runner

class Kind(Backend):
    RUNNER = "faulty:Faulty"
    raises_in: str = ""

class Orphan(Backend):
    RUNNER = "faulty:Missing"

class Faulty(Runner):
    def identify(self, arm):
        assert arm.settings.raises_in != "identify", "it is broken"
        return super().identify(arm)

    def visit(self, case, arm):
        assert arm.settings.raises_in != "visit", "it is broken"
        if arm.settings.raises_in == "outcome":
            return Outcome("failed", "it is broken")
        return Outcome(samples=[1.0])
"""
FAULTY_POINTS = """
faulty = faulty:Kind
orphan = faulty:Orphan
absent = no_such_module:Kind
confused = faulty:Faulty
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")  # building leaves files behind
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site"]
    subprocess.run([*install, source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def indexes(site, monkeypatch):
    """The arguments of the example's sweep, in a copy that lacks the package's source."""
    monkeypatch.syspath_prepend(site)
    shutil.copytree(EXAMPLE, "conf", ignore=shutil.ignore_patterns("orchestrator_sqlite"))
    return ["-cd", Path("conf").resolve(), "+sweep=indexes", *SMALL]


def put_in_place(monkeypatch, name, source, entry_points):
    info = Path(f"site/{name}-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[orchestrator.runners]\n{entry_points}")
    Path(f"site/{name}.py").write_text(source)
    monkeypatch.syspath_prepend(Path("site").resolve())


@pytest.fixture
def faulty_package(monkeypatch):
    put_in_place(monkeypatch, "faulty", FAULTY, FAULTY_POINTS)


def test_the_kind_in_the_docs_runs(capsys, monkeypatch):
    page = (ROOT / "docs" / "runner-kinds.md").read_text()
    [source] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    put_in_place(monkeypatch, "my_package", source, "nap = my_package:NapBackend")
    plan = {"max_blocks": 1, "warmup": 2, "samples": 3, "min_time_s": 0}
    sweep = write_sweep(backends={"a": {"runner": "nap", "seconds": 0.002}}, plan=plan)
    assert call_cli(capsys, *sweep, "hydra.run.dir=run")[0] == 0
    assert [(len(job["warmup"]), len(job["samples"])) for job in read_journal("run")] == 2 * [
        (2, 3)
    ]
    assert by_arm("run")["a"].value >= 0.002


def test_the_journal_has_a_place_for_all_that_a_runner_reports():
    """A job is made from an outcome's fields, and would drop one that it lacks."""
    assert vars(Outcome()).keys() - Job.model_fields.keys() == {"permanent"}


def test_the_example_imports_only_what_is_public():
    nodes = (n for path in EXAMPLE.rglob("*.py") for n in ast.walk(ast.parse(path.read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if name.split(".")[0] == "orchestrator"} == {
        "orchestrator.plugin"
    }


def test_each_metric_gets_a_verdict_and_a_larger_database_fails_the_gate(capsys, indexes):
    status, _, err = call_cli(capsys, *indexes, "gate=true", "plan.max_blocks=6")
    assert (status, "database_bytes" in err) == (3, True), err
    result = json.loads(call_cli(capsys, "report", "run", "--format", "json")[1])
    rows = {row["metric"]: row for row in result["comparisons"]}
    assert {name: rows[name]["alpha"] for name in rows} == {
        "seconds": 0.025,
        "database_bytes": 0.025,
    }
    assert rows["database_bytes"]["verdict"] == "slower"
    assert {job["round"] for job in read_journal("run")} == {0, 1, 2}


def test_its_settings_can_be_varied(capsys, indexes):
    vary = "+backends.scan.vary.page_size=[1024,65536]"
    assert call_cli(capsys, *indexes, vary, "only=scan", "plan.max_blocks=1")[0] == 0
    sizes = {job["arm"]: job["series"]["database_bytes"][0] for job in read_journal("run")}
    assert sizes["scan:page_size=65536"] % 65536 == 0
    assert sizes["scan:page_size=1024"] < sizes["scan:page_size=65536"]


def test_it_finds_its_files_in_a_revision(capsys, indexes, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    Repo(".").commit()
    Path("conf/orders.sql").write_text("no SQL")
    assert (
        call_cli(capsys, *indexes, "+vary.rev=[main,.]", "only=scan", "plan.max_blocks=1")[0] == 0
    )
    assert [row.status == "ok" for row in by_arm("run").values()] == [True, False]


def test_it_resumes_unless_its_script_has_changed(capsys, indexes):
    call_cli(capsys, *indexes, "plan.max_blocks=3")
    journal, script = Path("run/jobs.jsonl"), Path("conf/orders.sql")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[: 12 + 5]))
    Path("run/result.json").unlink()
    script.write_text(script.read_text() + "DELETE FROM orders;")
    status, _, err = call_cli(capsys, "resume", "run")
    assert (status, "the hash of its script was" in err) == (2, True), err
    shutil.copy(EXAMPLE / "orders.sql", script)
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert len(read_journal("run")) == 3 * 12 + 5
    assert by_arm("run")["indexed"].blocks == 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+backends.scan.page_sise=512", "scan.page_sise: unknown key. Did you mean 'page_size'?"),
        (
            "+backends.scan.page_size=1000",
            "Choices: 512, 1024, 2048",
        ),
        ("backends.scan.script=no.sql", "backends.scan.script: there is no file no.sql."),
        ("backends.scan.runner=sqlit", "Did you mean 'sqlite'?"),
        ("plan.metrics=database_size", "Did you mean 'database_bytes'?"),
    ],
)
def test_a_mistake_in_the_config_is_named(capsys, indexes, override, message):
    status, _, err = call_cli(capsys, *indexes, override)
    assert (status, message in err) == (2, True), err


def test_a_wrong_or_endless_query_costs_one_arm(capsys, indexes):
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r"
    queries = {"sound": "SELECT 1", "wrong": "SELECT nothing_at_all", "endless": endless}
    backends = {
        name: {"runner": "sqlite", "script": "orders.sql", "query": query}
        for name, query in queries.items()
    }
    plan = {"max_blocks": 1, "timeout_s": 0.2, "retries": 0}
    sweep = write_sweep(backends=backends, grid={"rows": 1}, plan=plan)
    call_cli(capsys, *sweep, "hydra.run.dir=run")
    assert [row.status for row in by_arm("run").values()] == ["ok", "load_error", "timeout"]


@pytest.mark.usefixtures("faulty_package")
@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ({"runner": "absent"}, "(no_such_module:Kind) does not load: ModuleNotFoundError"),
        ({"runner": "confused"}, "faulty:Faulty is no subclass of Backend"),
        ({"runner": "orphan"}, "the runner faulty:Missing failed in loading: AttributeError"),
        ({"runner": "faulty", "raises_in": "identify"}, "Faulty failed in identify: Assertion"),
    ],
)
def test_a_kind_that_cannot_start_is_named(capsys, backend, message):
    status, _, err = call_cli(capsys, *write_sweep(backends={"a": backend}))
    assert (status, message in err, "Traceback" in err) == (2, True, False), err


@pytest.mark.usefixtures("faulty_package")
def test_a_runner_that_raises_costs_one_arm_beside_those_of_other_kinds(capsys):
    backends = {
        "shipped": {"runner": "command", "argv": ["true"]},
        "plugin": {"runner": "faulty", "vary": {"raises_in": ["nothing", "visit", "outcome"]}},
    }
    sweep = write_sweep(backends=backends, plan={"max_blocks": 1})
    assert call_cli(capsys, *sweep, "hydra.run.dir=run")[0] == 0
    shipped, sound, raising, misspelt = by_arm("run").values()
    assert (shipped.status, sound.status) == ("ok", "ok")
    assert raising.cause == "its runner raised AssertionError: it is broken"
    assert "faulty.py" in raising.excerpt
    assert "Outcome that is not valid: status" in misspelt.cause


def test_the_schema_knows_an_installed_kind(capsys, indexes):
    schema = Draft7Validator(json.loads(call_cli(capsys, "schema")[1]))
    sweep = yaml.safe_load((EXAMPLE / "sweep/indexes.yaml").read_text())
    schema.validate(sweep)
    sweep["backends"]["scan"]["page_size"] = 1000
    assert not schema.is_valid(sweep)
    assert "without a template" in call_cli(capsys, "init", "sqlite")[2]
