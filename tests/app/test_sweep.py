"""Running a sweep as another use case does: without a terminal."""

from contextlib import nullcontext
from pathlib import Path

from orchestrator.app.ab import Commands, ab_config
from orchestrator.app.listener import Listener
from orchestrator.app.resume import resume
from orchestrator.app.sweep import start
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from tests.support import Unobserved, default_config


def test_a_sweep_returns_its_ending_and_prints_nothing(capfd):
    config = default_config(gate=True)
    config["tracking"]["enabled"] = False
    config = ab_config(config, Commands(["true", "false"]))
    sweep = build_sweep(config, Origin(launch_dir=Path.cwd()))
    said, had_reports = [], []
    listener = Listener(
        said.append,
        lambda tally: nullcontext(Unobserved()),
        lambda source, config: had_reports.append(Path("run/report.md").exists()),
    )
    ending = start(sweep, Path("run"), ["orchestrator"], listener)

    assert (ending.status, ending.stop, ending.source.path) == (3, None, Path("run").resolve())
    assert [row.status for row in ending.source.result.measurements] == ["ok", "runtime_error"]
    assert ending.gate_failures[0].startswith("B failed")
    assert had_reports == [False]
    assert Path("run/report.md").exists()
    assert resume(Path("run"), listener).gate_failures == ending.gate_failures
    assert "nothing to resume" in said[-1]
    assert capfd.readouterr() == ("", "")
