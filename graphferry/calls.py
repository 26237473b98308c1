"""What every function of the library does around its work: errors, progress and logs."""

import decimal
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, TypeVar

from graph_core import secrets
from graph_core.config.files import local_path as local_path
from graph_core.errors import explain

Snapshot = TypeVar("Snapshot")

LOGGERS = ("graphferry", "source_graphql", "destination_graph", "graph_core")
"""The names of the library's loggers."""
_SECONDS_BETWEEN_SNAPSHOTS = 0.1

log = logging.getLogger(__name__)


@contextmanager
def typed_errors(report: Callable[[], Any] | None = None) -> Iterator[None]:
    """Turns any failure into a GraphferryError that shows no secret, even in a traceback.

    `report` gives the error's `report`.
    """
    try:
        with decimal.localcontext(decimal.Context()):  # The caller's may round numbers.
            yield
    except Exception as error:
        log.debug("The call failed.", exc_info=True)
        explained = explain(error)
        if report:
            explained.report = report()
        raise explained from None


@contextmanager
def reporting(
    progress: Callable[[Snapshot], object] | None, snapshot: Callable[[], Snapshot]
) -> Iterator[None]:
    """Gives `progress` a snapshot ten times a second, from a thread, and a last one at the end."""
    over = Event()

    def report() -> None:
        assert progress
        try:
            while not over.wait(_SECONDS_BETWEEN_SNAPSHOTS):
                progress(snapshot())
            progress(snapshot())
        except Exception:
            log.exception("The progress callback failed. The run goes on without it.")

    thread = Thread(target=report, daemon=True)
    if progress:
        thread.start()
    try:
        yield
    finally:
        over.set()
        if progress:
            thread.join()


class _SecretHider(logging.Handler):
    """Edits a record on its way to the host's handlers. Like a NullHandler, it writes nothing."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = secrets.scrub(self.format(record)), ()
        record.exc_info = record.exc_text = None


def hide_secrets_in_logs() -> None:
    for package in LOGGERS:
        logging.getLogger(package).addHandler(_SecretHider())
