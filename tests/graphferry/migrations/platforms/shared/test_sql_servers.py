"""Logins, TLS, lost connections and rounding, on PostgreSQL and MariaDB."""

import re
from datetime import datetime, time
from decimal import Decimal
from math import nan
from urllib.parse import quote
from uuid import uuid4

import pyarrow as pa
import pytest

from graphferry.migrations.platform_api import Scan
from tests.support import servers
from tests.support.migrations import end, memory, migrate, table_of
from tests.support.mysql_server import mysql  # noqa: F401
from tests.support.postgres_server import postgres  # noqa: F401

pytestmark = pytest.mark.outside
ONE = "(select 1 as a) x"
SERIES = """(with recursive s (n) as (select 0 union all select n + 1 from s where n < 299)
select a.n * 300 + b.n as n from s a, s b) series"""
moment = datetime.fromisoformat


@pytest.fixture(params=["postgres", "mysql"])
def db(request, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.migration.FIRST_WAIT_SECONDS", 0)
    return request.getfixturevalue(request.param)


def is_postgres(db):
    return db.keys()["platform"] == "postgres"


def test_a_url_stands_for_the_other_keys(db):
    keys = db.keys(ONE)
    scheme = "postgresql" if is_postgres(db) else "mysql"
    login = f"user={keys['login']}&password={quote(keys['password'])}&connectTimeout=5"
    url = f"jdbc:{scheme}://127.0.0.1:{db.port}/{keys['database']}?{login}"
    assert table_of({"platform": keys["platform"], "url": url, "table": ONE}).num_rows == 1


def test_only_passing_faults_are_tried_again(db):
    wrong = migrate(db.keys(ONE, password="not-the-one"), memory(), fails=True, no_of_retries=1)
    assert (wrong.attempts, "not-the-one" in wrong.error) == (1, False)
    absent = migrate(db.keys(ONE, port=servers.free_port()), memory(), fails=True, no_of_retries=1)
    assert absent.attempts == 2


def test_tls_checks_the_certificate_and_the_name(db):
    trusted = db.keys(ONE, sslcafile=db.certificate)
    assert table_of(trusted).num_rows == 1
    for keys in (db.keys(ONE, sslenabled="true"), trusted | {"server": "localhost"}):
        result = migrate(keys, memory(), fails=True, no_of_retries=1)
        assert ("certificate" in result.error, result.attempts) == (True, 1), result.error


def test_a_connection_lost_while_writing_is_tried_again(db, monkeypatch):
    keys, source = db.keys(), memory([{"id": 1}])
    table, ended = keys["table"], []
    db.sql(f"create table {table} (id integer)")
    kind = type(end("destination", keys))
    insert = kind.insert

    def insert_then_lose(self, connection, *arguments):
        insert(self, connection, *arguments)
        if not ended and is_postgres(db):
            ended.append(
                db.sql(f"select pg_terminate_backend({connection.info.backend_pid}, 9000)")
            )
        elif not ended:
            ended.append(db.sql(f"kill {connection.thread_id()}"))
        insert(self, connection, *arguments[:2], pa.table({"id": [2]}).to_batches())

    monkeypatch.setattr(kind, "insert", insert_then_lose)
    assert migrate(source, keys, no_of_retries=1).attempts == 2
    assert db.sql(f"select id from {table} order by id") == [(1,), (2,)]


def test_a_query_that_fails_midway_is_no_short_success(db):
    failing = "(select 1 union all select 2 where n = 80000)"
    error = migrate(
        db.keys(f"(select n, {failing} as a from {SERIES}) x"), memory(), fails=True
    ).error
    assert re.search("more than (one|1) row", error), error


def test_a_read_can_be_given_up(db):
    scan: Scan = end("source", db.keys(f"(select repeat('x', 99) a from {SERIES}) x")).scan()
    batches = scan.partitions[0]()
    assert 0 < len(next(batches)) < 90_000
    batches.close()


def test_session_options_apply(db):
    setting, asked = ("set my.a = 7", "current_setting('my.a')")
    setting, asked = (setting, asked) if is_postgres(db) else ("set @a = '7'", "concat(@a)")
    keys = db.keys(f"(select {asked} as a) x", jdbcoptions={"sessionInitStatement": setting})
    assert table_of(keys).to_pylist() == [{"a": "7"}]
    sleep = f"select {'pg_' * is_postgres(db)}sleep(3)"
    keys = db.keys(ONE, pre_migrate_command=sleep, jdbcoptions={"queryTimeout": 1})
    assert "time" in migrate(keys, memory(), fails=True).error


def test_an_append_needs_only_the_right_to_insert(db):
    user, keys = f"u{uuid4().hex[:12]}", db.keys()
    db.sql(f"create table {keys['table']} (id integer)")
    db.sql(f"create user {user} {'password' if is_postgres(db) else 'identified by'} 'plain-one'")
    db.sql(f"grant insert on {keys['table']} to {user}")
    limited = keys | {"login": user, "password": "plain-one"}
    migrate(memory([{"id": 1}]), limited)
    migrate(memory([{"id": 2}]), keys | {"savemode": "Overwrite"})
    migrate(memory([{"id": 3}]), limited)
    assert db.sql(f"select id from {keys['table']} order by id") == [(2,), (3,)]


COMMON = [
    ("decimal(9, 2)", Decimal("1.25"), Decimal("1.255")),
    ("decimal(9, 2)", 0.1, 0.1 + 0.2),
    ("integer", "7", "7.5"),
    ("integer", 7.0, 7.5),
    ("timestamp(0)", moment("2024-01-01T00:00:01Z"), moment("2024-01-01T00:00:01.5Z")),
    ("time(3)", time(1, 2, 3, 4000), time(1, 2, 3, 4500)),
    ("date", moment("2024-01-01T00:00"), moment("2024-01-01T12:00")),
    ("float4", 0.5, 0.1234567891),
    ("float4", "0.1", "0.1234567891"),
    ("float8", 2**53, 2**53 + 1),
    ("varchar(3)", "ab ", "abc "),
    ("char(3)", "ab", "a "),
    ("boolean", 1, 70_000),
]
OWN = {
    "postgres": [
        ("text", "a", "a\0"),
        ("numeric(5, -2)", 1200, 1250),
        ("interval(0)", "PT1S", "PT1.5S"),
        ("timestamp(0)[]", [moment("2024-01-01T00:00:01")], [moment("2024-01-01T00:00:01.5")]),
        ("jsonb", '{"a": 1, "b": 2}', '{"a": 1, "a": 2}'),
        ("name", "a" * 63, "a" * 64),
    ],
    "mysql": [
        ("double", 1.5, nan),
        ("float(5, 2)", 1.25, 1.125),
        ("year", 2024, 24),
        ("enum('a', 'b')", "b", "B"),
        ("set('a', 'b')", "a,b", "b,a"),
        ("binary(2)", b"ab", b"a"),
        ("tinyint", 127, 128),
        ("text character set latin1", "é", "🚢"),
        ("tinytext", "a" * 255, "a" * 255 + " "),
        ("timestamp", moment("2024-01-01T00:00Z"), moment("2200-01-01T00:00Z")),
    ],
}


def test_what_a_column_would_change_is_refused_by_name(db):
    keys, cases = db.keys(), COMMON + OWN[db.keys()["platform"]]
    declared = ", ".join(f"c{place} {case[0]} null" for place, case in enumerate(cases))
    db.sql(f"create table {keys['table']} ({declared})")
    kept = {f"c{place}": case[1] for place, case in enumerate(cases)}
    migrate(memory([kept]), keys, verifymigration=True)
    for name, (_, _, changed) in zip(kept, cases, strict=True):
        error = migrate(memory([{name: changed}]), keys, fails=True).error.partition(": ")[2]
        assert name in error
        assert len(str(changed)) < 3 or str(changed) not in error
    assert db.sql(f"select count(*) from {keys['table']}") == [(1,)]
