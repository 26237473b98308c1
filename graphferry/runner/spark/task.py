"""Copies one bucket on a Spark worker, which needs no file of the driver's machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from pathlib import Path
from queue import Queue

import msgspec

from graph_core import exact_json, secrets
from graph_core.airbyte.progress import Progress
from graph_core.config import files
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.address import ConnectorSetup
from graphferry.runner.plan import Run
from graphferry.runner.prepare import open_source, prepare
from graphferry.runner.processes.connector import DESTINATION, SOURCE
from graphferry.runner.processes.workspace import Workspace
from graphferry.runner.state.file import Saved
from graphferry.runner.state.resume import open_state
from graphferry.runner.tracker import Tracker
from graphferry.runner.transfer import transfer

MAX_REJECTS_BYTES = 256 << 20
_MOST_LOG_LINES = 1000


class TaskResult(msgspec.Struct):
    """All that a task brings back: its error, counts, state, rejected rows and logs."""

    error: str | None = None
    progress: Progress = msgspec.field(default_factory=Progress)
    saved: Saved | None = None
    """None if the destination confirmed nothing."""
    rejects: bytes = b""
    logs: list[tuple[int, str]] = []


@dataclass(frozen=True)
class Task:
    """The settings and the state for copying one bucket."""

    source: JsonObject = field(repr=False)
    destination: JsonObject = field(repr=False)
    """Only configs travel, since a connector names the Python of the machine that it is on."""
    state: JsonObject | None
    """The source's, for this bucket's models. The driver has found that it still holds."""
    log_level: str
    rejects_name: str
    """Where the driver will put the rejected rows."""

    def perform(self) -> TaskResult:
        """Copies the bucket. A failure is a result too, so that Spark does not retry it."""
        result, tracker = TaskResult(), Tracker()
        with Workspace(log_level=self.log_level) as workspace:
            state, rejects = workspace.folder / "state.json", workspace.folder / "rejects.jsonl"
            state.write_bytes(given := exact_json.encode(self.state))
            with _logged(self.log_level) as records:
                try:
                    self._copy(state, rejects, workspace, tracker)
                except GraphferryError as error:
                    result.error = secrets.scrub(str(error))
            if state.read_bytes() != given:
                result.saved = msgspec.convert(files.read_json(state), Saved)
            if rejects.exists() and rejects.stat().st_size > MAX_REJECTS_BYTES:
                return TaskResult(
                    f"Its rejected rows take over {MAX_REJECTS_BYTES >> 20} MiB, too much to bring "
                    "back. Copy its models without --engine spark."
                )
            result.rejects = rejects.read_bytes() if rejects.exists() else b""
        for record in list(records.queue)[-_MOST_LOG_LINES:]:
            text = record.getMessage().replace(str(rejects), self.rejects_name)
            result.logs.append((record.levelno, secrets.scrub(text)))
        result.progress = tracker.as_progress()
        return result

    def _copy(self, state: Path, rejects: Path, workspace: Workspace, tracker: Tracker) -> None:
        """Copies with no preflight, which the driver has done for all buckets."""
        target = self.destination | {"rejects_file": str(rejects)}
        source = ConnectorSetup("source", SOURCE, self.source)
        destination = ConnectorSetup("destination", DESTINATION, target)
        run = Run(source=source, destination=destination, state=state, is_incremental=True)
        with ExitStack() as stack:
            prepared = prepare(run, open_source(run, workspace, stack), workspace, stack)
            transfer(prepared, open_state(prepared, stack), tracker)


@contextmanager
def _logged(level: str) -> Iterator[Queue[logging.LogRecord]]:
    records, logger = Queue[logging.LogRecord](), logging.getLogger("graphferry")
    before = logger.handlers, logger.level
    logger.handlers = [QueueHandler(records)]
    logger.setLevel(logging.DEBUG if level == "debug" else logging.WARNING)
    try:
        yield records
    finally:  # Spark gives this process other tasks afterwards.
        logger.handlers = before[0]
        logger.setLevel(before[1])
