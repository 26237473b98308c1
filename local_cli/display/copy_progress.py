"""Shows a copy's progress while it runs, and its summary at the end."""

import sys
from contextlib import ExitStack

from rich.console import Group, RenderableType
from rich.spinner import Spinner
from rich.text import Text

from graphferry import CopyCounts, CopyReport
from local_cli.display import differences
from local_cli.display.examples import described
from local_cli.display.tables import table_of
from local_cli.terminal import Outcome, console, say, watching


class CopyDisplay(ExitStack):
    """Takes the reports of a run. It shows nothing before the first, so a wizard can ask freely."""

    _report: CopyReport

    def __init__(self) -> None:
        super().__init__()
        self._has_begun = False
        self._spinner = Spinner("dots", style="cyan")
        self._said: dict[str, CopyCounts] = {}

    def update(self, report: CopyReport) -> None:
        self._report = report
        if not self._has_begun:
            self._has_begun = True
            self.enter_context(watching(self._live_view, self._say_changes))

    def _live_view(self) -> RenderableType:
        models, read, seconds = self._report.models, self._report.totals.read, self._report.seconds
        status = f"{read:,} rows read in {seconds:.0f} s, {read / max(seconds, 0.01):,.0f} a second"
        self._spinner.update(text=Text(status if models else "Connecting"))
        latest = dict(list(models.items())[-max(console.height - 6, 1) :])
        return Group(table_of(latest), self._spinner) if models else self._spinner

    def _say_changes(self) -> None:
        for model, counts in self._report.models.items():
            if counts != self._said.get(model):
                say(f"{model}: {_listed(counts)}")
                self._said[model] = counts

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
    done = f"{_listed(report.totals) or 'no rows to copy'} in {report.seconds:.1f} s"
    if report.dry_run:
        say(f"Dry run, nothing written: {done}.", "bold")
    elif code:
        say(f"Done, but rows were left out: {done}.", "bold yellow")
    else:
        say(f"Done: {done}.", "bold green")


def _listed(counts: CopyCounts) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in vars(counts).items() if count)
