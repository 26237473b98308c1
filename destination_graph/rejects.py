"""What becomes of a bad row: it stops the run, or it is saved so that it can be replayed."""

import logging
import os
import time
from pathlib import Path
from threading import Lock
from typing import IO

from destination_graph.config import DestinationConfig
from destination_graph.records.entries import Entry, sole_entry, subject_of
from graph_core import exact_json, secrets
from graph_core.airbyte import messages
from graph_core.errors import GraphferryError, RowError
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema

log = logging.getLogger(__name__)

MOST_LOGGED = 10


class Rejects:
    def __init__(self, config: DestinationConfig, schema: Schema, output: messages.Output) -> None:
        self.count = 0
        default = f"rejects-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.jsonl"
        self.path = None if config.dry_run else Path(config.rejects_file or default).absolute()
        self._may_skip = config.invalid_record_strategy == "SKIP"
        self._transforms_all = config.jsonata_expression and config.jsonata_mode == "OVERRIDE"
        self._schema, self._output = schema, output
        self._file: IO[bytes] | None = None
        self._lock = Lock()

    def entry(self, entry: Entry, error: RowError) -> None:
        message = messages.record(entry.stream, {entry.name: entry.body}, messages.now_millis())
        # A replay must not transform it a second time.
        message |= {"converted": True} | ({"has_foreign_id": True} if entry.has_foreign_id else {})
        message |= {"masked_by": entry.masked_by} if entry.masked_by else {}
        what = entry.describe(self._schema) + (f" (input line {entry.line})" if entry.line else "")
        self._reject(message, entry.model, what, error)

    def record(self, record: JsonObject, line: int, error: RowError) -> None:
        """For a record that gave no entry."""
        name = subject_of(record)
        entry = sole_entry(record.get("data"))
        what = entry.describe(self._schema) if entry else f"A record of {name}"
        message: JsonObject = {"type": "RECORD", "record": record}
        if self._transforms_all:
            message["needs_transform"] = True
        self._reject(message, name, f"{what} (input line {line})", error)

    def _reject(self, message: JsonObject, model: str, what: str, error: RowError) -> None:
        reason = secrets.scrub(f"{what} is refused. {error}")
        if not self._may_skip:
            raise GraphferryError(reason) from error
        with self._lock:
            self._save(message | {"reason": reason})
            self.count += 1
            is_shown = self.count <= MOST_LOGGED
        facts = {"rejects_file": self.path and str(self.path)}
        if is_shown:
            log.warning("%s", reason)
            facts["rejection"] = reason
        self._output.send(messages.counts({"rejected": {model: 1}}, **facts))

    def _save(self, message: JsonObject) -> None:
        if self.path is None:
            return
        try:
            if self._file is None:
                flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
                self._file = os.fdopen(os.open(self.path, flags, 0o600), "ab")
            self._file.write(exact_json.encode(message) + b"\n")
            self._file.flush()
        except OSError as error:
            raise GraphferryError(
                f"Cannot save a rejected row to {self.path}: {error.strerror}. Set rejects_file."
            ) from None

    def sync(self) -> None:
        """A state that passes over a row may be confirmed only once the row is safe here."""
        if self._file and self.path and self.path.is_file():
            os.fsync(self._file.fileno())
