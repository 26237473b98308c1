"""Handles a bad row: stops the run, or saves the row to a file from which it can be replayed."""

import logging
import os
import time
import weakref
from collections.abc import Mapping
from io import BufferedWriter
from threading import Lock

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry, sole_entry
from graph_core import exact_json, secrets
from graph_core.airbyte import messages
from graph_core.airbyte.progress import MAX_REJECTIONS, Progress
from graph_core.config.files import local_path
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema

log = logging.getLogger(__name__)


class RejectedRowError(GraphferryError):
    """A bad row has stopped the run. Not a RowError, which the writer would catch and retry."""


class RejectsFile:
    """A file of rejected rows, one Airbyte message a line. It is created with its first row."""

    def __init__(self, name: str | None) -> None:
        default = f"rejects-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.jsonl"
        self.path = local_path(name or default).absolute()
        self._file: BufferedWriter | None = None

    def add(self, lines: bytes, *, durably: bool = False) -> None:
        """Appends the lines. With `durably`, it waits until all lines so far are on disk."""
        try:
            if lines and self._file is None:
                flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
                self._file = os.fdopen(os.open(self.path, flags, 0o600), "ab")
                weakref.finalize(self, self._file.raw.close)
            if self._file:
                self._file.write(lines)
                self._file.flush()
                if durably and self.path.is_file():
                    os.fsync(self._file.fileno())
        except OSError as error:
            raise GraphferryError(
                f"Cannot save a rejected row to {self.path}: {error.strerror}. Set rejects_file."
            ) from None


class Rejects:
    """Applies `invalid_record_strategy`: FAIL raises, and SKIP saves the row and counts it."""

    def __init__(self, config: DestinationConfig, schema: Schema, output: messages.Output) -> None:
        self.count = 0
        self.file = None if config.dry_run else RejectsFile(config.rejects_file)
        self._may_skip = config.invalid_record_strategy == "SKIP"
        self._transforms_all = config.jsonata_expression and config.jsonata_mode == "OVERRIDE"
        self._schema, self._output, self._lock = schema, output, Lock()

    def entry(self, entry: Entry, error: RowError) -> None:
        """Rejects a converted row or operation."""
        message = messages.record(entry.stream, {entry.name: entry.body}, messages.now_millis())
        # A replay must not transform it a second time.
        message |= {"converted": True} | ({"has_foreign_id": True} if entry.has_foreign_id else {})
        message |= {"masked_by": entry.masked_by} if entry.masked_by else {}
        what = entry.describe(self._schema) + (f" ({entry.place})" if entry.place else "")
        self._reject(message, entry.model, what, error)

    def record(self, record: JsonObject, place: str, error: RowError) -> None:
        """Rejects a record that could not be converted."""
        name = messages.subject_of(record)
        entry = sole_entry(record.get("data"))
        what = entry.describe(self._schema) if entry else f"A record of {name}"
        message: JsonObject = {"type": "RECORD", "record": record}
        if self._transforms_all:
            message["needs_transform"] = True
        self._reject(message, name, f"{what} ({place})", error)

    def _reject(self, message: JsonObject, model: str, what: str, error: RowError) -> None:
        reason = secrets.scrub(f"{what} is refused. {error}")
        if not self._may_skip:
            raise RejectedRowError(reason) from error
        with self._lock:
            if self.file:
                self.file.add(exact_json.encode(message | {"reason": reason}) + b"\n")
            self.count += 1
            shown = [reason] if self.count <= MAX_REJECTIONS else []
        if shown:
            log.warning("%s", reason)
        path = str(self.file.path) if self.file else None
        self._output.report(Progress({"rejected": {model: 1}}, rejects_file=path, rejections=shown))

    def report_omissions(self, dropped: Mapping[str, int]) -> None:
        """Reports the dropped values, by `model.field`, and the rows that were skipped."""
        if dropped:
            self._output.report(Progress(dropped_fields=dropped))
            listed = ", ".join(f"{name} ({count})" for name, count in sorted(dropped.items()))
            log.info("Dropped the values of unknown fields: %s.", listed)
        if self.count and self.file:
            log.warning("Skipped %d rows, saved in %s.", self.count, self.file.path)

    def sync(self) -> None:
        """Forces the saved rows to disk, before a state that passes over them is confirmed."""
        if self.file:
            self.file.add(b"", durably=True)
