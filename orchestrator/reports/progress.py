"""The progress bar. It has no thread of its own: it is drawn between jobs, and seldom."""

import time
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.analysis.forecast import Forecast
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.reports.formatting import case_title, shared_params
from orchestrator.reports.sheet import one_line
from orchestrator.reports.wording import listed
from orchestrator.schedule.order import Slot

_REDRAW_EVERY_S = 0.25
_LOG_EVERY_S = 15.0
_MOST_NAMED = 6


class Progress:
    def __init__(self, console: Console, tally: Tally) -> None:
        self._console = console
        self._forecast = Forecast(tally)
        self._shared = shared_params(case.params for case in tally.manifest.cases)
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._started = time.monotonic()
        self._next_draw = self._started
        self._opening = _opening(tally)
        self._is_search = tally.manifest.plan.search
        # A bar that redraws itself would overwrite what the commands print.
        outputs = {str(arm.settings.get("output")) for arm in tally.manifest.arms}
        self._has_bar = console.is_terminal and not outputs & {"inherit", "stderr"}

    def __enter__(self) -> Self:
        if self._opening:
            self._console.print(Text(one_line(self._opening)))
        if self._has_bar:
            self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._live.stop()

    def before_job(self, case: CaseTally, slot: Slot) -> None:
        now = time.monotonic()
        if now < self._next_draw:
            return
        elapsed, left = now - self._started, self._forecast.seconds_left()
        status = (
            f"{self._forecast.finished_count}/{self._forecast.case_count} cases, {_clock(elapsed)}"
        )
        if left is not None:
            status += f", ETA {_clock(left)}"
        block = f"block {slot.block + 1}"
        if self._is_search:
            block = f"{'confirming' if case.leader else 'searching'}, {block}"
        doing = f"{block} {case_title(case.case.params, self._shared)}".strip()
        if self._has_bar:
            line = Table.grid(padding=(0, 1))
            done = 0 if left is None else elapsed / (elapsed + left)
            doing_text = Text(f"{doing} {slot.arm}", "dim", no_wrap=True, overflow="ellipsis")
            doing_text.truncate(max(self._console.width - len(status) - 23, 1), overflow="ellipsis")
            line.add_row(ProgressBar(total=1, completed=done, width=20), Text(status), doing_text)
            self._live.update(line, refresh=True)
            self._next_draw = now + _REDRAW_EVERY_S
        else:
            self._console.print(f"{status}: {doing}", soft_wrap=True)
            self._next_draw = now + _LOG_EVERY_S

    def after_block(self, case: CaseTally) -> None:
        self._forecast.update(case)


def _opening(tally: Tally) -> str:
    """What a new sweep over several cases is about to do."""
    manifest = tally.manifest
    baseline, *others = (arm.label for arm in manifest.arms)
    limit = f", for up to about {manifest.budget_s:,g} s" if manifest.budget_s else ""
    if manifest.plan.search and others and not tally.job_count:
        return (
            f"Searching {len(others):,} settings for one that beats {baseline}{limit}. Ctrl-C "
            "stops, and keeps what is measured."
        )
    if tally.job_count or not others or len(manifest.cases) < 2 or manifest.config.get("check"):
        return ""
    return (
        f"Comparing {listed(others, _MOST_NAMED)} with {baseline} on "
        f"{len(manifest.cases):,} cases{limit}. Ctrl-C stops, and keeps what is measured."
    )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
