"""The keys of a backend with `runner: sqlite`."""

from typing import Literal

from orchestrator.plugin import SECONDS, Backend, Metric, UsageError

DATABASE_BYTES = Metric(name="database_bytes", unit="B", better="lower", resolution=512)


class SqliteBackend(Backend):
    RUNNER = "orchestrator_sqlite.runner:SqliteRunner"
    METRICS = (SECONDS, DATABASE_BYTES)
    IS_RESIDENT = True

    script: str
    """A file of SQL that fills the database. In it, param('rows') is the case's `rows`."""
    query: str
    prepare: str = ""
    """SQL to run after the script, such as CREATE INDEX."""
    page_size: Literal[512, 1024, 2048, 4096, 8192, 16384, 32768, 65536] = 4096

    def resolve(self, config, origin, where):
        if (path := origin.find(self.script)) is None:
            raise UsageError(f"{where}.script: there is no file {self.script}.")
        return self.model_copy(update={"script": str(path)})

    def resources(self):
        return frozenset(["cpu"])
