"""Runs migration jobs in this process, and holds the awkward rows that every platform must keep."""

import pickle
import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from pathlib import Path

import pyarrow as pa

from graphferry.migrations import platforms
from graphferry.migrations.arrow import casting
from graphferry.migrations.job import job_file
from graphferry.migrations.platform_api import Destination, Load, Scan, Source
from graphferry.migrations.reports.model import MigrationReport, now
from graphferry.migrations.rows import LocalRows, scan_of
from graphferry.migrations.run import run_job
from tests.support.spark_server import SharedEngine

AWKWARD = pa.table(
    {
        "id": pa.array(range(1, 9)),
        "big": pa.array([2**63 - 1, -(2**63), 2**53 + 1, 0, -1, None, 7, 7]),
        "money": pa.array(
            [
                Decimal("1234567890123456789012.0123456789"),
                Decimal("-0.0000000001"),
                Decimal("0.1"),
                Decimal(0),
                Decimal(100),
                None,
                Decimal("1.5"),
                Decimal("1.5"),
            ],
            pa.decimal128(32, 10),
        ),
        "ratio": pa.array([0.1, 1 / 3, 1.7976931348623157e308, 2.5e-300, 1.0, None, -2.5, 1e22]),
        "flag": pa.array([True, False, True, False, True, None, True, False]),
        "text": pa.array(
            [
                "",
                'a,"b"\r\nc\td\\n \\',
                " Zoë 🚢\u2028 ",
                "NULL",
                "'); drop table t; -- %s :x {y}",
                None,
                "007",
                "\\N",
            ]
        ),
        "bytes": pa.array([b"", b"\x00\xff\\\n", bytes(range(256)), b"a", b"0", None, b"\0", b"'"]),
        "day": pa.array(
            [date(1000, 1, 1), date(9999, 12, 31), date(1969, 12, 31), date(2024, 2, 29)] * 2
        ),
        "at": pa.array(
            [
                datetime(2024, 3, 31, 1, 30, 0, 123456, UTC),
                datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
                datetime.fromisoformat("2024-10-27T02:30:00+05:45"),
                datetime(2200, 1, 1, tzinfo=UTC),
                datetime(1900, 1, 1, tzinfo=UTC),
                None,
                datetime(1970, 1, 1, tzinfo=UTC),
                datetime(2038, 1, 19, 3, 14, 8, tzinfo=UTC),
            ],
            pa.timestamp("us", "UTC"),
        ),
        "local": pa.array([datetime.fromisoformat("2024-03-31T02:30:00.000001"), None] * 4),
        "Odd name": pa.array([None] * 7 + ["late"]),
    }
)
NESTED = pa.table(
    {
        "id": [1, 2, 3],
        "tags": [["a", None, ""], [], None],
        "owner": [{"name": "Zoë", "ids": [2**63 - 1]}, {"name": None, "ids": None}, None],
    }
)

_tables, _numbers = {}, count()


class _Memory(Source):
    key: int

    @property
    def location(self):
        return str(self.key)

    def scan(self):
        table, failure = _tables[self.key]

        def batches():
            yield from table.to_batches()
            if failure:
                raise failure

        return Scan(table.schema, [batches])


class _Catch(Destination):
    key: int

    @property
    def location(self):
        return str(self.key)

    def load(self, schema, *, is_distributed):
        class Keep(Load):
            def write(_, batches):  # noqa: N805
                _tables[self.key] = pa.Table.from_batches(batches, schema), None

        return Keep()


SOURCE, DESTINATION = _Memory, _Catch
# The distribution in this folder registers this module as the platform `memory`.
sys.path.append(str(Path(__file__).with_name("site")))
platforms.registered.cache_clear()


def memory(table=None, *, then_raise=None, **keys):
    """A source for in-process jobs. `table` is Arrow's, or a list of rows."""
    key = next(_numbers)
    _tables[key] = pa.Table.from_pylist(table) if isinstance(table, list) else table, then_raise
    return {"platform": "memory", "key": key, **keys}


def run(document, engine=None):
    """Gives the report, whether the job failed or not."""
    report = MigrationReport(started_at=now())
    with nullcontext(engine) if engine else SharedEngine() as engine:
        job = job_file.load(job_file.as_document(document, "job"), "job", engine.evaluate)
        run_job(job, report, engine)
    return report


def as_role(role, keys):
    """Without the other end's keys, so that a test can use one place's keys for both ends."""
    others = platforms.misplaced_keys(keys["platform"].lower(), role)
    if (role == "source") == (keys.get("savemode") == "Upsert"):  # Each end has its own meaning.
        others.add("primarykey")

    def kept(given, prefix=""):
        pairs = ((key, value) for key, value in given.items() if prefix + key not in others)
        return {k: kept(v, f"{prefix}{k}.") if type(v) is dict else v for k, v in pairs}

    return kept(keys)


def migrate(source, destination, *, fails=False, engine=None, **keys):
    """Gives the one migration's result. `keys` are the migration's or the job's."""
    ends = {"destination": as_role("destination", destination)}
    if isinstance(source, list):
        ends["sources"] = [as_role("source", one) for one in source]
    else:
        ends["source"] = as_role("source", source)
    (result,) = run({"no_of_retries": 0} | ends | keys, engine).migrations
    assert result.status == ("failed" if fails else "succeeded"), result.error
    return result


def table_of(source, **keys):
    """What a job reads from the source."""
    caught = memory(pa.table({}))
    migrate(source, caught, **keys)
    return _tables[caught["key"]][0]


def end(role, keys):
    return platforms.config_class(keys["platform"], role).model_validate(as_role(role, keys))


def assert_holds(source, expected, *, keeps_types=()):
    """Reads through pickled partitions, as a cluster does. Other types are cast, exactly."""
    scan = pickle.loads(pickle.dumps(scan_of(end("source", source))))
    batches = list(LocalRows(scan).batches())
    for name in keeps_types:
        assert scan.schema.field(name).type == expected.schema.field(name).type, name
    conformed = [casting.conform(batch, expected.schema) for batch in batches]
    found = pa.Table.from_batches(conformed, expected.schema)
    assert found.sort_by("id").to_pylist() == expected.sort_by("id").to_pylist()


def round_trip(destination, source=None, *, table=AWKWARD, keeps_types=()):
    """The one test that every platform passes. The place must be new."""
    result = migrate(memory(table), destination, verifymigration=True)
    assert (result.rows, result.verification) == (len(table), "passed")
    assert_holds(source or destination, table, keeps_types=keeps_types)


def spread_write(destination, table=AWKWARD):
    """Writes two halves as a cluster does, after an attempt whose receipt was lost."""
    load = end("destination", destination).load(table.schema, is_distributed=True)
    halves = [table.slice(0, len(table) // 2), table.slice(len(table) // 2)]
    attempts = halves if load.repeat == "unsafe" else [halves[0], *halves]
    sent = pickle.dumps(load)
    try:
        receipts = [pickle.loads(sent).write(iter(half.to_batches())) for half in attempts]
        receipts.append(pickle.loads(sent).write(iter(())))
        load.commit(pickle.loads(pickle.dumps(receipts[-3:])))
    finally:
        load.close()
