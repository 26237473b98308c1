"""Connects to InfluxDB, runs queries and commands, and reads a measurement."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self
from urllib.parse import urlencode, urlsplit

import pyarrow as pa
import requests
from influxdb import InfluxDBClient
from influxdb.exceptions import InfluxDBClientError, InfluxDBServerError
from pydantic import model_validator

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations import platform_api
from graphferry.migrations.arrow import casting, values
from graphferry.migrations.platform_api import Batches, MissingError, RetryableError, Scan, Source
from graphferry.migrations.platforms.shared.http import CONNECT_SECONDS, REPLY_SECONDS, HttpServer

CHUNK_ROWS = 10_000
TIME, TAG = pa.timestamp("ns", "UTC"), {b"influxdb": b"tag"}
TYPES = {"float": pa.float64(), "integer": pa.int64(), "unsigned": pa.uint64()} | {
    "string": pa.string(),
    "boolean": pa.bool_(),
}
Point = tuple[int, frozenset[tuple[str, str]]]


def point(time: int, tags: Sequence[str], found: Sequence[str | None]) -> Point:
    """The identity of a point: its time, and those of its tags that have a value."""
    return time, frozenset((tag, text) for tag, text in zip(tags, found, strict=True) if text)


class Influx(platform_api.QueryCommands, HttpServer):
    """A measurement in InfluxDB 1.x, and how to connect to its server."""

    PORT = 8086
    ALIASES: ClassVar = {"measurement": "measurementname", "cluster": "clustername"}

    database: Name
    retentionpolicy: str = ""
    """The retention policy. Without it, the database's default is used."""
    measurementname: Name

    @model_validator(mode="after")
    def _has_one_host(self) -> Self:
        if len(self.clustername) > 1:
            raise ValueError("clustername: expected one host")
        return self

    @property
    def location(self) -> str:
        names = filter(None, (self.database, self.retentionpolicy, self.measurementname))
        return f"{self.address}/{'.'.join(names)}"

    @contextmanager
    def connected(self) -> Iterator[InfluxDBClient]:
        url, session = urlsplit(self.urls[0]), requests.Session()
        session.trust_env = False  # Or a proxy would see the password.
        client = InfluxDBClient(
            url.netloc.rpartition(":")[0],
            url.port,
            *(self.credentials or (None, None)),
            ssl=url.scheme == "https",
            verify_ssl=self.sslcafile or True,
            timeout=(CONNECT_SECONDS, REPLY_SECONDS),
            retries=1,
            session=session,
            headers={"Accept": "application/json"},
        )
        with closing(client):
            yield client

    def query(self, statement: str) -> Iterator[list[list[Any]]]:
        """Runs a query and yields its rows in chunks, to which no row limit applies.

        Numbers stay text, so that no digit is lost.
        """
        given = {"db": self.database, "epoch": "ns", "chunked": "true", "chunk_size": CHUNK_ROWS}
        is_cut = True
        with self.connected() as client:
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            body = urlencode({"q": statement})
            with client.request("query", "POST", given, body, True, headers=form) as reply:
                for line in filter(None, reply.iter_lines(1 << 20)):
                    chunk = json.loads(line, parse_int=str, parse_float=str)
                    for result in chunk.get("results", [chunk]):
                        if error := result.get("error"):
                            is_absent = error.startswith("database not found")
                            raise (MissingError if is_absent else GraphferryError)(error)
                        is_cut = result.get("partial", False)
                        for series in result.get("series", ()):
                            is_cut = is_cut or series.get("partial", False)
                            yield series.get("values", [])
        if is_cut:
            raise RetryableError("The server ended its reply before the last row.")

    def execute(self, command: str) -> None:
        for _ in self.query(command):
            pass

    @property
    def _from(self) -> str:
        names = filter(None, (self.retentionpolicy, self.measurementname))
        return f"FROM {'.'.join(map(_quoted, names))}"

    def field_types(self) -> dict[str, list[str]]:
        """Lists each field's types. A field may have a different type in each shard."""
        found = defaultdict(set)
        for rows in self.query(f"SHOW FIELD KEYS {self._from}"):
            for name, kind in rows:
                found[name].add(kind)
        return {name: sorted(kinds) for name, kinds in found.items()}

    def tag_names(self) -> list[str]:
        return [row[0] for rows in self.query(f"SHOW TAG KEYS {self._from}") for row in rows]

    def tags_and_times(self, field: str, first: int, last: int) -> Iterator[Point]:
        """Yields each point that has this field, between two times in nanoseconds."""
        tags = self.tag_names()
        picks = ", ".join([f"{_quoted(field)}::field", *(f"{_quoted(tag)}::tag" for tag in tags)])
        statement = f"SELECT {picks} {self._from} WHERE time >= {first} AND time <= {last}"
        for rows in self.query(statement):
            yield from (point(int(time), tags, found) for time, _, *found in rows)

    def points(self) -> Scan:
        """Scans all points of the measurement."""
        if not (fields := self.field_types()):
            raise MissingError("There is no such measurement.")
        tags = self.tag_names()
        schema = pa.schema(
            [pa.field("time", TIME)]
            + [pa.field(tag + "_1" * (tag in fields), pa.string(), metadata=TAG) for tag in tags]
            + [pa.field(n, values.JSON if k[1:] else TYPES[k[0]]) for n, k in fields.items()]
        )
        picks = [f"{_quoted(tag)}::tag" for tag in tags]
        picks += [f"{_quoted(name)}::{kind}" for name, kinds in fields.items() for kind in kinds]
        layout = [["integer"], *[["string"]] * len(tags), *fields.values()]
        statement = f"SELECT {', '.join(picks)} {self._from}"
        return Scan(schema, [partial(self._batches, statement, layout, schema)])

    def _batches(self, statement: str, layout: list[list[str]], schema: pa.Schema) -> Batches:
        for rows in filter(None, self.query(statement)):
            given = zip(*rows, strict=True)
            columns = [_column(list(islice(given, len(kinds))), kinds) for kinds in layout]
            yield pa.record_batch([columns[0].cast(TIME), *columns[1:]], schema=schema)

    def is_retryable(self, error: Exception) -> bool:
        lost = requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError
        is_lost = isinstance(error, lost) and not isinstance(error, requests.exceptions.SSLError)
        return is_lost or isinstance(error, InfluxDBServerError)

    def explain(self, error: Exception) -> str:
        if not isinstance(error, InfluxDBClientError | InfluxDBServerError):
            return super().explain(error)
        told = getattr(error, "content", error.args[0])
        try:
            reason = json.loads(told)["error"]
        except (ValueError, LookupError):
            return f"The reply is {getattr(error, 'code', 'a server error')}, and not InfluxDB's"
        return re.sub(r"(?s)(?<=unable to parse) '.*| value=\".*", "", reason)


def _quoted(name: str) -> str:
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name).replace("\n", "\\n"))


def _column(readings: list[Sequence[Any]], kinds: list[str]) -> pa.Array:
    arrays = [pa.array(one).cast(TYPES[kind]) for one, kind in zip(readings, kinds, strict=True)]
    if len(arrays) == 1:
        return arrays[0]
    rows = zip(*(array.to_pylist() for array in arrays), strict=True)
    return casting.from_values(list(map(_stored_value, rows)), values.JSON, "")


def _stored_value(readings: Sequence[Any]) -> Any:
    """Picks the stored value among a field's readings as several types.

    The server also returns a float as a truncated integer, and an integer as a rounded float.
    """
    first, *others = [one for one in readings if one is not None] or [None]
    return next((other for other in others if float(other) == first), first)


class InfluxSource(Source, Influx):
    """A measurement in InfluxDB 1.x."""

    def scan(self) -> Scan:
        return self.points()
