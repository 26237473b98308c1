"""Shows a copy's progress while it runs, and its summary at the end."""

import logging
import sys
from contextlib import ExitStack
from typing import Self

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from graphferry import LOGGERS, CopyCounts, CopyReport, printable
from local_cli.display import differences
from local_cli.display.examples import described
from local_cli.display.pace import Pace
from local_cli.display.tables import table_of
from local_cli.terminal import Outcome, console, say, watching

_BAR_WIDTH, _SHORT_SECONDS = 50, 4


class _Repeats(logging.Filter):
    """Drops the notes that a watch would give again with every round."""

    def __init__(self) -> None:
        super().__init__()
        self._earlier, self._now = set[str](), set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno == logging.DEBUG:
            return True
        self._now.add(text := record.getMessage())
        return text not in self._earlier or hasattr(record, "round")

    def end_round(self) -> None:
        if self._now:
            self._earlier, self._now = self._now, set()


class CopyDisplay(ExitStack):
    """Takes the reports of a run. It shows nothing before the first, so a wizard can ask freely."""

    _report: CopyReport

    def __init__(self) -> None:
        super().__init__()
        self._has_begun = False
        self._spinner, self._pace = Spinner("dots", style="cyan"), Pace()
        self._said: dict[str, CopyCounts] = {}
        self._repeats = _Repeats()

    def __enter__(self) -> Self:
        for handler in (h for name in LOGGERS for h in logging.getLogger(name).handlers):
            handler.addFilter(self._repeats)
            self.callback(handler.removeFilter, self._repeats)
        return self

    def update(self, report: CopyReport) -> None:
        self._report = report
        self._pace.add(report.seconds, report.activity)
        if report.activity.step == "watching":
            self._repeats.end_round()
        if not self._has_begun:
            self._has_begun = True
            for logger in map(logging.getLogger, LOGGERS):
                logger.addHandler(self._pace)
                self.callback(logger.removeHandler, self._pace)
            self.enter_context(watching(self._live_view, self._say_changes))

    def _live_view(self) -> RenderableType:
        models, now = self._report.models, self._report.activity
        parts: list[RenderableType] = []
        if latest := dict(list(models.items())[-max(console.height - 8, 1) :]):
            parts += [table_of(latest, totals=now.totals), ""]
        if now.total:
            bar = ProgressBar(now.total, now.done, _BAR_WIDTH, complete_style="cyan")
            parts.append(Padding(bar, (0, 0, 0, 2), expand=False))
        self._spinner.update(text=Text(self._pace.status()))
        parts.append(self._spinner)
        if waiting := self._pace.waiting():
            parts.append(Text(f"  {printable(waiting)}", "yellow"))
        return Group(*parts)

    def _say_changes(self) -> None:
        # A short round of a watch gets only its own line.
        if self._report.activity.step == "watching" or self._report.seconds < _SHORT_SECONDS:
            return
        for model, counts in self._report.models.items():
            if counts != self._said.get(model):
                say(f"{model}: {counts}")
                self._said[model] = counts
        say(" ".join(f"{text}." for text in (self._pace.status(), self._pace.waiting()) if text))

    def summarize(self, outcome: Outcome) -> None:
        if not self._has_begun:
            return
        report = self._report
        for example in report.examples:
            sys.stdout.buffer.write(f"{described(example)}\n\n".encode())
            sys.stdout.buffer.flush()
        if report.models:
            console.print(table_of(report.models), soft_wrap=False)
        if report.masked:
            changed = ", ".join(f"{rule} ({count:,})" for rule, count in report.masked.items())
            say(f"Values that the mask changed: {changed}.")
        if not outcome.error:
            _say_done(report, outcome.code)
        if report.plan:
            differences.show_plan(report.plan)
        if report.verify:
            differences.show(report.verify, extra_is_fine=outcome.error is None)


def _say_done(report: CopyReport, code: int) -> None:
    done = f"{str(report.totals) or 'no rows to copy'} in {report.seconds:.1f} s"
    if report.dry_run:
        say(f"Dry run, nothing written: {done}.", "bold")
    elif code:
        say(f"Done, but rows were left out: {done}.", "bold yellow")
    else:
        say(f"Done: {done}.", "bold green")
