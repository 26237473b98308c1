"""Uploads entries as one V1 revision, and waits until the server confirms the commit."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from time import sleep
from typing import Any
from urllib.parse import quote

import fastavro
from fastavro.write import Writer

from graph_core.errors import GraphferryError, ServerError
from graph_core.exact_json import JsonObject
from graph_core.http.client import ConflictError, Http, StatusError

log = logging.getLogger(__name__)

Entry = tuple[str, JsonObject]
"""A branch of the entry schema, and its value."""

# Small, so that the next upload is ready long before the lock expires.
UPLOAD_ENTRIES, UPLOAD_BYTES = 4000, 4 << 20
_ATTEMPTS = 3
_POLLS, _POLL_SECONDS = 18, 5
_ONE_WRITER = "A V1 graph takes one writer at a time, so buckets must be written one after another."


class Revisions:
    """Opens, fills and activates the revisions of one graph."""

    def __init__(self, http: Http, graph_path: str, expiration: str) -> None:
        self._http, self._path, self._expiration = http, f"{graph_path}/revisions", expiration

    def commit(self, origin: str, entries: Callable[[], Iterable[Entry]]) -> None:
        # An upload must not be repeated, so a new revision replaces one whose upload has failed.
        for attempt in range(1, _ATTEMPTS + 1):
            path, schema = self._open(origin)
            try:
                for container in _containers(schema, entries(), shrink=8 ** (attempt - 1)):
                    self._upload(path, container)
            except ServerError as error:
                if isinstance(error, StatusError) or attempt == _ATTEMPTS:
                    raise
                log.warning("%s Starting the revision again.", error)
            else:
                self._activate(path)
                return

    def _open(self, origin: str) -> tuple[str, Any]:
        body = {"origin": origin, "lock": {"name": origin, "expiration": self._expiration}}
        headers = {"x-faros-revision-entries-version": "v2"}
        try:
            reply = self._http.request("POST", self._path, body, headers=headers)
        except ConflictError as error:
            raise ServerError(
                f"Another writer has a revision open. {_ONE_WRITER} Run again when it has "
                f"finished. {error}"
            ) from None
        except StatusError as error:
            raise ServerError(f"No revision was opened. {error} {_ONE_WRITER}") from None
        match reply:
            case {"entrySchema": schema, "revision": {"uid": str() | int() as uid}}:
                return f"{self._path}/{quote(str(uid), safe='')}", fastavro.parse_schema(schema)
        raise ServerError("The server's reply names no revision or has no entry schema.")

    def _upload(self, path: str, container: bytes) -> None:
        headers = {"content-type": "application/avro"}
        self._http.request(
            "POST", f"{path}/entries", container, headers=headers, read=bytes, once=True
        )

    def _activate(self, path: str) -> None:
        body, headers = {"status": "active"}, {"content-type": "application/merge-patch+json"}
        try:
            # `can_shrink` brings a timeout here at once, while the server may still be at work.
            self._http.request("PATCH", path, body, headers=headers, read=bytes, can_shrink=True)
        except StatusError:
            # It may be a retry that was refused, after a commit whose reply was lost.
            if not self._is_active(path):
                raise
        except ServerError as error:
            log.warning("%s Waiting for the commit to be confirmed.", error)
            for _ in range(_POLLS):
                sleep(_POLL_SECONDS)
                if self._is_active(path):
                    return
            raise ServerError(
                f"{error} The commit was still unconfirmed {_POLLS * _POLL_SECONDS} s later, so it "
                "may or may not take effect. Running again is safe."
            ) from None

    def _is_active(self, path: str) -> bool:
        match self._http.request("GET", path):
            case {"revision": {"status": "active"}}:
                return True
        return False


def _containers(schema: Any, entries: Iterable[Entry], *, shrink: int) -> Iterator[bytes]:
    rest = iter(entries)
    for first in rest:
        buffer = io.BytesIO()
        # Left to itself, fastavro would silently drop a field that the schema does not have.
        writer = Writer(buffer, schema, "deflate", options={"strict_allow_default": True})
        for entry in chain([first], islice(rest, UPLOAD_ENTRIES // shrink)):
            try:
                writer.write(entry)  # type: ignore[arg-type]  # A tuple names its branch.
            except (ValueError, TypeError):
                raise GraphferryError(
                    f"The graph's schema for {entry[0]} has changed during the run. Run again."
                ) from None
            if buffer.tell() >= UPLOAD_BYTES // shrink:
                break
        writer.flush()
        yield buffer.getvalue()
