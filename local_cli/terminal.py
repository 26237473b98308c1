"""Writes logs, live views and errors to standard error, and turns failures into exit codes."""

import gc
import logging
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from graphferry import LOGGERS, GraphferryError, OptionError, explain
from graphferry import printable as printable

EXIT_INTERRUPTED = 130
SECONDS_BETWEEN_LINES = 5
LEVELS = {
    "trace": logging.DEBUG,
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
    "fatal": logging.CRITICAL,
}
PACKAGES = (*LOGGERS, "local_cli")
_TAG = re.compile(r"^\[\w+\] ")

console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
debug_option = click.option("--debug", is_flag=True, help="Log more, and show tracebacks.")


def say(text: str, style: str = "") -> None:
    console.print(Text(printable(text), style))


@contextmanager
def watching(view: Callable[[], RenderableType], say_news: Callable[[], None]) -> Iterator[None]:
    """Shows a live view on a terminal. Elsewhere, calls `say_news` every few seconds."""
    if console.is_interactive:
        # The view would erase what is printed to the same terminal behind its back.
        options: dict[str, Any] = {"transient": True, "redirect_stdout": sys.stdout.isatty()}
        with Live(console=console, get_renderable=view, refresh_per_second=8, **options):
            yield
        return
    over = Event()

    def repeat() -> None:
        while not over.wait(SECONDS_BETWEEN_LINES):
            say_news()

    Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        styles = {"DEBUG": "dim", "WARNING": "yellow", "ERROR": "red"}
        say(self.format(record), styles.get(record.levelname, ""))


class _RawHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(getattr(record, "raw", None) or _TAG.sub("", record.getMessage()))


@dataclass
class Outcome:
    """The exit code and the error that a command ends with."""

    code: int = 0
    error: str | None = None


@contextmanager
def guarded(
    *, debug: bool, failure_code: int = 1, log_level: str = "info", raw: bool = False
) -> Iterator[Outcome]:
    """Sets up logs and signals for a command, and turns any failure into the Outcome."""
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_RawHandler() if raw else _Handler()], False
        logger.setLevel(logging.DEBUG if debug else LEVELS[log_level])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="pyspark")
    gc.freeze()  # What has been imported stays, so the collector need not search it.
    outcome = Outcome()
    try:
        yield outcome
    except OptionError as error:
        raise click.UsageError(str(error)) from None
    except KeyboardInterrupt:
        outcome.code, outcome.error = EXIT_INTERRUPTED, "Interrupted."
    except Exception as error:  # noqa: BLE001
        if debug and not isinstance(error, GraphferryError):  # The library logs its own.
            say(traceback.format_exc(), "dim")
        outcome.code, outcome.error = failure_code, str(explain(error))


def finish(outcome: Outcome) -> None:
    if outcome.error:
        is_interrupt = outcome.code == EXIT_INTERRUPTED
        say(outcome.error if is_interrupt else f"Error: {outcome.error}", "bold red")
    gc.freeze()  # Or Python would search all that was imported for garbage as it exits.
    raise SystemExit(outcome.code)
