"""Where a config came from, which its relative paths and its names refer to."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.spec.validation import Settings


class Origin(Settings):
    launch_dir: Path
    config_dir: Path | None = None
    backend_options: tuple[str, ...] = ()
    """The files of the `backends` group, selected or not."""

    @property
    def directories(self) -> list[Path]:
        """Where a relative path is looked for, in this order."""
        if self.config_dir is None:
            return [self.launch_dir]
        return list(dict.fromkeys([self.config_dir, self.config_dir / "sweep", self.launch_dir]))

    def find(self, path: str, also_in: Sequence[Path] = ()) -> Path | None:
        candidates = (folder / Path(path).expanduser() for folder in (*self.directories, *also_in))
        return next((candidate for candidate in candidates if candidate.exists()), None)

    def find_module(self, name: str) -> Path | None:
        """The file to take in place of the installed Python module, as a checkout has one."""
        return None
