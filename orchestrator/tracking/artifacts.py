"""The files that go with a parent run."""

from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.reports.markdown import render_markdown

_SETUP = ("manifest.json", "multirun.json", "bisection.json", "config.yaml", "sources/**/*")
# Named, because a run directory may be one that holds other things: the store, or a user's keys.
_OUTCOME = ("jobs.jsonl", "result.json", "report.*", "error.txt", "logs/**/*")
# The UI shows a file only if it knows the extension, which it does not for .cl, .c or .cu.
_PREVIEWED = (".py", ".txt")


def artifacts_of(source: Source, is_live: bool) -> dict[str, Path | str]:
    files = _own_files(source, is_live) if source.runs else _foreign_files(source)
    artifacts: dict[str, Path | str] = dict(files)
    for name, file in files.items():
        if "sources" in name.split("/")[:-1] and file.suffix not in _PREVIEWED:
            artifacts[f"{name}.txt"] = file.read_text("utf-8", errors="replace")
    # After a kill these are missing, or date from before a resume.
    if "result.json" not in files or not source.is_finished:
        artifacts["result.json"] = source.result.model_dump_json(indent=2) + "\n"
    if "report.md" not in files or not source.is_finished:
        artifacts["report.md"] = render_markdown(source.result)
    if source.runs and not is_live and ("report.html" not in files or not source.is_finished):
        from orchestrator.reports.html.page import source_page  # matplotlib is slow to import

        artifacts["report.html"] = source_page(source, "config")
    return artifacts


def _own_files(source: Source, is_live: bool) -> dict[str, Path]:
    folders = dict.fromkeys([source.path, *(run.directory.path for run in source.runs)])
    patterns = _SETUP if is_live else _SETUP + _OUTCOME
    files = (file for folder in folders for pattern in patterns for file in folder.glob(pattern))
    return {
        file.relative_to(source.path).as_posix(): file for file in sorted(files) if file.is_file()
    }


def _foreign_files(source: Source) -> dict[str, Path]:
    return {f"logs/{source.path.name}": source.path} if source.path.is_file() else {}
