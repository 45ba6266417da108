"""Each arm has a database of its own, which is made anew for every block."""

import hashlib
import sqlite3
import time
from dataclasses import replace
from pathlib import Path

from orchestrator.plugin import Identity, Outcome, Runner
from orchestrator_sqlite.settings import DATABASE_BYTES

STEPS_BETWEEN_LOOKS_AT_THE_CLOCK = 100_000
SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"


class SqliteRunner(Runner):
    def __init__(self, sweep, log_dir):
        super().__init__(sweep, log_dir)
        self._scripts = {}
        self._databases = {}

    def identify(self, arm):
        path = Path(arm.settings.script)
        script = self._scripts[arm.name] = path.read_text(encoding="utf-8-sig")
        digest = hashlib.sha256(script.encode()).hexdigest()
        facts = {"script_sha256": digest, "sqlite": sqlite3.sqlite_version}
        return Identity(facts, sources={path.name: script})

    def set_up(self, case, arms):
        return {arm.name: self._load(case, arm) for arm in arms}

    def visit(self, case, arm):
        try:
            outcome = self.sample(lambda: self._time_query(arm))
        except sqlite3.Error as error:
            return failure("runtime_error", error)
        [size] = self._databases[arm.name].execute(SIZE).fetchone()
        return replace(outcome, series={DATABASE_BYTES.name: [size]})

    def tear_down(self, arms):
        for arm in arms:
            if database := self._databases.pop(arm.name, None):
                database.close()

    def _load(self, case, arm):
        database = self._databases[arm.name] = sqlite3.connect(":memory:")
        database.create_function("param", 1, case.params.get)
        self._limit_time(database)
        try:
            database.execute(f"PRAGMA page_size = {arm.settings.page_size}")
            database.executescript(self._scripts[arm.name])
            database.executescript(arm.settings.prepare)
            return Outcome(warmup=[self._time_query(arm)])
        except sqlite3.Error as error:
            return failure("load_error", error)

    def _time_query(self, arm):
        database = self._databases[arm.name]
        self._limit_time(database)
        start = time.perf_counter()
        database.execute(arm.settings.query).fetchall()
        return time.perf_counter() - start

    def _limit_time(self, database):
        deadline = time.monotonic() + self.sweep.plan.timeout_s
        database.set_progress_handler(
            lambda: time.monotonic() > deadline, STEPS_BETWEEN_LOOKS_AT_THE_CLOCK
        )


def failure(status, error):
    if getattr(error, "sqlite_errorname", None) == "SQLITE_INTERRUPT":
        return Outcome("timeout", "no result within plan.timeout_s")
    return Outcome(status, str(error), permanent=True)
