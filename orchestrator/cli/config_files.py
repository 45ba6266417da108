"""Hydra's access to config files, made cheaper, and with a note of which were read."""

import copy
from typing import Self

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.hydra import Hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.config_source import ConfigResult


class ConfigFiles(ConfigRepository):
    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        self.read: list[str] = []

    def __deepcopy__(self, _: object) -> Self:
        """Hydra copies it for each look-up, 75 times for --help, and only rebinds `sources`."""
        return copy.copy(self)

    def load_config(self, config_path: str) -> ConfigResult | None:
        self.read.append(config_path)
        return super().load_config(config_path)


def files_of(hydra: Hydra) -> ConfigFiles:
    files: ConfigFiles = vars(hydra.config_loader)["repository"]
    return files
