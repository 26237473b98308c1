"""Counts the rows that a step will read, on the side, so that no count delays or fails a run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

from graphferry.runner.prepare import OpenConnector
from graphferry.runner.report import StepName
from graphferry.runner.tracker import Step, Tracker
from source_graphql import SourceConfig, expected_rows

log = logging.getLogger(__name__)

SECONDS_BEFORE_COUNTING = 1.0
"""A step that is over by then has no use for totals, and spares the server the work."""


@contextmanager
def step(
    tracker: Tracker, name: StepName, source: OpenConnector | None, state: Any = None
) -> Iterator[None]:
    """Begins a step that reads the source from `state`, and finds its totals if anyone watches."""
    begun = tracker.step = Step(name)

    def count() -> None:
        assert source
        try:
            config = SourceConfig.parse(source.setup.config)
            if expected := expected_rows(config, state, source.graph, begun.due):
                begun.expected = expected
        except Exception as error:  # noqa: BLE001
            log.debug("Progress has no totals. %s", error)

    timer = Timer(SECONDS_BEFORE_COUNTING, count)
    timer.daemon = True  # Nothing ever waits for it.
    if tracker.is_watched and source and source.graph:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
