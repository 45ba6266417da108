"""Writing a finished run directory into MLflow."""

from orchestrator.analysis.result import Result
from orchestrator.analysis.stored import read_stored
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.writer import Writer


def publish(directory: RunDirectory, result: Result, uri: str, experiment: str) -> None:
    with Writer(uri, experiment, allowance_s=9) as writer:
        writer.write(record_of(read_stored(directory.path)))
