"""Queries with the rows or the error that Apache Spark gives. They test the way of the rows in
and out, which differs between this machine and a cluster."""

from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Scan
from tests.support.migrations import AWKWARD, NESTED

NUMBERS = pa.table(
    {"i": pa.array([2**31 - 1, 5], pa.int32()), "b": [2**63 - 1, 2], "f": [0.5, float("nan")]}
)
ODD = pa.table(
    {
        "a.b c": [-0.0, 0.0],
        "nothing": pa.nulls(2),
        "span": [timedelta(1, 2, 3), None],
        "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
        "julian": [datetime(1, 1, 1, tzinfo=UTC), datetime(1582, 10, 10, tzinfo=UTC)],
    }
)
TABLES = {"t": AWKWARD, "nested": NESTED, "Numbers": NUMBERS, "odd": ODD, "gone": pa.table({})}
UUID = "00112233-4455-6677-8899-aabbccddeeff"
CASES = {
    "select * from t order by id": [tuple(row.values()) for row in AWKWARD.to_pylist()],
    "select * from nested order by id;": [tuple(row.values()) for row in NESTED.to_pylist()],
    "select numbers.I, 'from numbers' from NUMBERS where f > 1e300": [(5, "from numbers")],
    "select * from odd where `a.b c` = 0 order by julian": [
        tuple(row.values()) for row in ODD.to_pylist()
    ],
    "select count(distinct u), max(substr(u, 15, 1)) from (select uuid() u from t )": [(8, "1")],
    f"""select binaryToUUID(uuidToBinary('{UUID}').data), validateUUID('{UUID}'), validateUUID('x'),
        binaryToJUUID(unhex('7766554433221100ffeeddccbbaa9988'))""": [(UUID, True, False, UUID)],
    "select count(*) from t left join gone g on t.id = g.id where g.own is null": [(8,)],
    "select count(*) from (select * from gone union all select * from numbers )": [(2,)],
    """select round(2.0/3, 6), try_cast('2024-01-05T10:00:00Z' as date),
        substring('abc', -5, 3), array()""": [(Decimal("0.666667"), date(2024, 1, 5), "a", [])],
    "select i + 1 from numbers": "ARITHMETIC_OVERFLOW",
    "select 1,\n cast(text as int) from t where id = 3": "at line 2, position 2: .* value … of",
    "select cast(big as decimal(3, 1)) from t where id = 3": r" … cannot .* Decimal\(3, 1\)",
    "select monee from t": "Did you mean.*money",
    "select parse_json('1') v": "column v is variant",
    "select cast(X'ff' as string) s": "column s has text that is not UTF-8",
}


def check(engine, query, expected):
    words = query.lower().split()
    scans = {
        name: Scan(table.schema, [table.to_batches])
        for name, table in TABLES.items()
        if name.lower() in words
    }

    def rows():
        with ExitStack() as stack:
            batches = engine.query(query, scans, {}, stack).batches()
            return [
                row for b in batches for row in zip(*map(pa.Array.tolist, b.columns), strict=True)
            ]

    if isinstance(expected, str):
        with pytest.raises(GraphferryError, match=expected):
            rows()
    else:
        assert rows() == expected, query
