"""SQL Server, Oracle and Teradata have no server here. This tests what their drivers are given."""

import os
import re
import socket
import ssl
import struct
from contextlib import nullcontext, suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from unittest.mock import MagicMock

import oracledb
import pyarrow as pa
import pymssql
import pytest
import teradatasql
from teradatasqlalchemy import types as teradata_types
from teradatasqlalchemy.dialect import TeradataDialect

from graphferry.migrations.arrow.casting import InexactError
from graphferry.migrations.platforms import teradata
from graphferry.migrations.platforms.mssql import types as mssql
from graphferry.migrations.platforms.oracle import types as oracle
from tests.support import servers
from tests.support.migrations import end, memory, migrate, table_of
from tests.support.postgres_server import certificate

KEYS = {"server": "127.0.0.1", "database": "d", "login": "u", "password": "p-word", "table": "s.t"}
MSSQL, ORACLE = KEYS | {"platform": "mssql"}, KEYS | {"platform": "oracle"}
OVERWRITE = {"savemode": "Overwrite"}
AT = datetime(2024, 1, 2, 3, 4, 5, 6, UTC)
moment = datetime.fromisoformat


class Driver:
    """Stands in for a connection and its cursors. `answers` has a pattern's rows, or its error."""

    def __init__(self, monkeypatch, module, name, answers):
        self.statements, self.parameters, self.answers = [], [], answers
        self.connect = MagicMock(return_value=self)
        self.close = self.setinputsizes = MagicMock()
        monkeypatch.setattr(module, name, self.connect)
        monkeypatch.setattr(
            "graphferry.migrations.platforms.shared.sql.load.token_hex",
            MagicMock(side_effect="abc"),
        )

    def cursor(self):
        return self

    __enter__ = cursor

    def __exit__(self, *_):
        pass

    def commit(self):
        self.statements.append("commit")

    def execute(self, statement, parameters=None, **_):
        self.statements.append(" ".join(statement.split()))
        self.parameters.append(parameters)
        found = (rows for pattern, rows in self.answers.items() if re.search(pattern, statement))
        self.rows = next(found, [])
        if isinstance(self.rows, Exception):
            raise self.rows

    parse = executemany = execute

    def fetchall(self, _=None):
        rows, self.rows = self.rows, []
        return rows

    fetchmany = fetchall

    def changes(self):
        """From the first change on, leaving out what only asks."""
        asking = ("select", "if object_id", "set xact", "set sess")
        told = [statement for statement in self.statements if not statement.startswith(asking)]
        return told[next(place for place, s in enumerate(told) if s != "commit") :]


def described(name, code, precision=None, scale=None, size=None, is_json=False):
    return SimpleNamespace(
        **{"name": name, "type_code": getattr(oracledb, f"DB_TYPE_{code}"), "precision": precision},
        **{"scale": scale, "display_size": size, "internal_size": size},
        **{"is_json": is_json, "is_oson": False},
    )


def sql_server(monkeypatch, types, answers=()):
    """It has a table of these columns. A type may come with its code page."""
    kinds = {name: kind if type(kind) is tuple else (kind, None) for name, kind in types.items()}
    columns = [(name, kind, None, page, False, None) for name, (kind, page) in kinds.items()]
    usual = {
        "describe_first": columns,
        "^select object_id": [(1,)],
        "foreign_keys": [(1, 0, 0, 0, 0)],
    }
    return Driver(monkeypatch, pymssql, "connect", usual | dict(answers))


def texts_in(statement):
    return [bytes.fromhex(h).decode("utf-16-le") for h in re.findall(r"cast\(0x(\w*)", statement)]


def test_sql_server_keeps_the_table_and_so_its_masks(monkeypatch):
    types = {"a]": "nvarchar(max)", "b": "varbinary(max)", "f": "float", "at": "datetime2(6)"}
    driver = sql_server(monkeypatch, types)
    keys = MSSQL | {"savemode": "Overwrite", "iswindowsauthenticated": "true", "domain": "CORP"}
    migrate(memory([{"a]": "\\\n", "b": b"", "f": 0.5, "at": AT}, {}]), keys)
    assert driver.changes() == [
        "delete from [s].[t]",
        "insert into [s].[t] ([a]]], [b], [f], [at]) values "
        "(cast(0x5c000a00 as nvarchar(max)), 0x, 5.00000000000000000e-01, "
        "cast('2024-01-02T03:04:05.000006' as datetime2)), (null, null, null, null)",
        "commit",
    ]
    given = driver.connect.call_args.kwargs
    assert (given["user"], given["port"], given["database"]) == ("CORP\\u", "1433", "d")


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ({"foreign_keys": [(0, 0, 0, 0, 1)]}, "a view or a synonym"),
        ({"foreign_keys": [(1, 1, 0, 1, 1)]}, "by a foreign key"),
        ({"foreign_keys": [(1, 0, 1, 0, 1)]}, "trigger"),
        ({"foreign_keys": [(1, 0, 0, 1, 0)]}, "Grant it VIEW DEFINITION"),
        ({"security_predicates": [(1,)]}, "row-level security"),
    ],
)
def test_sql_server_refuses_an_overwrite_that_may_reach_further(monkeypatch, answers, reason):
    driver = sql_server(monkeypatch, {"a": "int"}, answers)
    assert reason in migrate(memory([{"a": 1}]), MSSQL | OVERWRITE, fails=True).error
    assert not any(statement.startswith("delete") for statement in driver.statements)


def test_sql_server_is_given_each_time_checked_and_in_full(monkeypatch):
    driver = sql_server(monkeypatch, {"a": "datetime2(7)", "z": "datetimeoffset(7)"})
    times = ["9999-12-31 23:59:59.9999999", "2024-01-02T03:04:05-05:45"]
    migrate(memory(pa.table({"a": times, "z": times})), MSSQL)
    assert texts_in(driver.changes()[0]) == [
        *("9999-12-31T23:59:59.9999999", "9999-12-31T23:59:59.9999999+00:00"),
        *("2024-01-02T08:49:05.000000", "2024-01-02T03:04:05.000000-05:45"),
    ]
    for odd in ("01/02/2024", "2024-01-02T03:04:05.12345678"):
        error = migrate(memory(pa.table({"a": [*times, odd]})), MSSQL, fails=True).error
        assert "Row 3: The column a has a value" in error


@pytest.mark.parametrize("way", [{}, {"mappings": ["z"]}])
def test_offsets_pass_between_two_sql_servers(monkeypatch, way):
    stored = "2024-01-02T03:04:05.1234567+05:45"
    answers = {r"convert\(varchar\(34\), \[z\], 126\)": [(stored,)], "^select object_id": []}
    driver = sql_server(monkeypatch, {"z": "datetimeoffset(7)"}, answers)
    source = MSSQL | {"table": "(select 1) x"}
    migrate(source, MSSQL, **way)
    create, *_, insert, rename, _ = driver.changes()
    assert create == "create table [s].[graphferry_a] ([z] datetimeoffset(7))"
    assert (texts_in(insert), rename) == ([stored], "exec sys.sp_rename %s, %s")
    error = migrate(source | {"timeprecision": "us"}, MSSQL, fails=True).error
    assert "The column z has times with an offset" in error


def test_verification_sees_a_lost_offset(monkeypatch):
    sql_server(monkeypatch, {"z": "datetimeoffset(0)"}, {"126": [("2024-01-02T03:00:00+01:00",)]})
    for given, fails in (("2024-01-02 03:00+01", False), ("2024-01-02 04:00+02", True)):
        migrate(memory([{"z": given}]), MSSQL | OVERWRITE, verifymigration=True, fails=fails)


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [(("varchar(9)", 1252), b"\xe9?", b"\x81"), ("ntext", b"\xe9\0?\0", b"\x3d\xd8")],
)
def test_sql_servers_text_is_decoded_here(monkeypatch, declared, good, bad):
    rows = [(good,), (None,)]
    sql_server(monkeypatch, {"a": declared}, {r"varchar\(max\)\) as varbinary": rows})
    assert table_of(MSSQL)["a"].to_pylist() == ["é?", None]
    rows.append((bad,))
    assert "Row 3: The column a has bytes" in migrate(MSSQL, memory(), fails=True).error


def test_sql_server_gets_no_name_that_it_would_cut(monkeypatch):
    sql_server(monkeypatch, {"a": "int"})
    assert "over 128" in migrate(memory([{"a": 1}]), MSSQL | {"table": "t" * 129}, fails=True).error


def test_sql_servers_hidden_columns_are_read(monkeypatch):
    driver = sql_server(monkeypatch, {"a": "int"}, {"is_hidden": [("valid from",)]})
    table_of(MSSQL)
    assert ("select *, [valid from] from [s].[t]",) in driver.parameters


def test_sql_servers_masked_values_are_read_only_through_a_query(monkeypatch):
    sql_server(monkeypatch, {"a": "int"}, {"masked_columns": [("a",)], r"^select \[a": [(0,)]})
    assert "The column a is masked" in migrate(MSSQL, memory(), fails=True).error
    assert table_of(MSSQL | {"table": "(select * from s.t) x"}).to_pylist() == [{"a": 0}]


def test_sql_server_keeps_a_seventh_digit(monkeypatch):
    answers = {
        "describe_first": [(name, "datetime2(7)", None, None, False, None) for name in "ab"],
        r"convert\(varchar\(27\), \[a\], 126\)": [
            ("2024-01-02T03:04:05.1234560", "2024-01-02T03:04:05.1234567")
        ],
    }
    Driver(monkeypatch, pymssql, "connect", answers)
    assert table_of(KEYS | {"platform": "mssql", "table": "(select 1) x"}).to_pylist() == [
        {"a": moment("2024-01-02T03:04:05.123456"), "b": "2024-01-02T03:04:05.1234567"}
    ]


@pytest.fixture
def oracle_driver(monkeypatch):
    answers = {"nls_database": [("AL32UTF8",)], "all_triggers": [(1, 0, 0, 0)]}
    driver = Driver(monkeypatch, oracledb, "connect", answers)
    driver.description = [described("n", "NUMBER", 0, -127), described("at", "TIMESTAMP_TZ", 0, 6)]
    return driver


def test_oracle_keeps_the_table_and_so_its_policies(oracle_driver):
    migrate(memory([{"n": Decimal("1E-20"), "at": AT}]), ORACLE | OVERWRITE)
    assert oracle_driver.changes() == [
        "alter session set time_zone = '+00:00'",
        'delete from "S"."T"',
        'insert into "S"."T" ("n", "at") values '
        """(:1, to_timestamp_tz(:2, 'SYYYY-MM-DD"T"HH24:MI:SS.FF9TZH:TZM'))""",
        "commit",
    ]
    assert [(Decimal("1E-20"), AT.isoformat())] in oracle_driver.parameters
    given = oracle_driver.connect.call_args.kwargs
    assert (given["service_name"], given["port"], given["protocol"]) == ("d", 1521, "tcp")


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ({"all_triggers": [(0, 0, 0, 0)]}, "a view or a synonym"),
        ({"all_triggers": [(1, 1, 0, 0)]}, "trigger"),
        ({"all_constraints child": [(1,)]}, "by a foreign key"),
        ({"all_triggers": [(1, 0, 1, 1)], "dba_constraints": [(1,)]}, "by a foreign key"),
        (
            {"all_triggers": [(1, 0, 1, 1)], "dba_": oracledb.DatabaseError("ORA-00942: absent")},
            "Grant it SELECT on DBA_CONSTRAINTS",
        ),
        ({"all_policies": [(1,)]}, "row-level security"),
    ],
)
def test_oracle_refuses_an_overwrite_that_may_reach_further(oracle_driver, answers, reason):
    oracle_driver.answers |= answers
    assert reason in migrate(memory([{"n": 1}]), ORACLE | OVERWRITE, fails=True).error
    assert not any(statement.startswith("delete") for statement in oracle_driver.statements)


def test_offsets_pass_between_two_oracles_and_regions_are_refused(oracle_driver):
    stored = "2024-01-02T03:04:05.000006000"
    oracle_driver.answers |= {"TZR": (rows := [(1, f"{stored}-05:45")]), 'select "n" from': [(1,)]}
    migrate(ORACLE, ORACLE | {"table": "u"})
    assert [(1, "2024-01-02T03:04:05.000006-05:45")] in oracle_driver.parameters
    rows.append((2, f"{stored}Europe/Oslo"))
    error = migrate(ORACLE, ORACLE | {"table": "u"}, fails=True).error
    assert "Row 2: The column at has a time whose zone is a name" in error


def test_oracles_identity_takes_values_only_if_the_job_moves_its_counter(oracle_driver):
    oracle_driver.answers["identity_cols"] = [("n", "YES")]
    move = 'alter table "S"."T" modify "n" generated by default on null as identity (start with '
    move += "limit value)"
    assert move in migrate(memory([{"n": 7}]), ORACLE, fails=True).error
    assert not any(statement.startswith("insert") for statement in oracle_driver.statements)
    migrate(memory([{"at": AT}]), ORACLE)
    migrate(memory([{"n": 7}]), ORACLE | {"post_migrate_command": move})
    assert oracle_driver.statements[-2:] == [move, "commit"]


def test_oracles_invisible_columns_are_read(oracle_driver):
    oracle_driver.answers["hidden_column"] = [("X",)]
    table_of(ORACLE)
    assert 'select t.*, "X" from "S"."T" t' in oracle_driver.statements


@pytest.mark.parametrize(("code", "fetched_as"), [("VARCHAR", "VARCHAR"), ("CLOB", "LONG")])
def test_oracles_json_text_is_not_parsed_by_the_driver(oracle_driver, code, fetched_as):
    """It parses unless the handler gives a variable: `_create_fetch_var` in its cursor.pyx."""
    oracle_driver.description = [column := described("j", code, size=99, is_json=True)]
    oracle_driver.var = MagicMock()
    table_of(ORACLE)
    assert oracle_driver.outputtypehandler(oracle_driver, column) is oracle_driver.var.return_value
    assert oracle_driver.var.call_args.args == (getattr(oracledb, f"DB_TYPE_{fetched_as}"),)
    assert oracle_driver.outputtypehandler(oracle_driver, described("t", code)) is None


def test_oracles_json_text_is_json_in_a_json_file(oracle_driver):
    oracle_driver.description = [described("j", "CLOB", is_json=True)]
    oracle_driver.answers['select "j"'] = [('{"n": 12345678901234567.89}',)]
    migrate(ORACLE, {"platform": "filesystem", "path": "out", "fileformat": "json"})
    (part,) = Path("out").glob("part-*")
    assert part.read_text() == '{"j":{"n":12345678901234567.89}}\n'


def test_oracle_names_the_row_that_it_refuses(oracle_driver):
    oracle_driver.answers["^insert"] = oracledb.DatabaseError("ORA-01400: cannot insert NULL")
    oracle_driver.rowcount = 1  # The rows before the error, as in python-oracledb's issue 283.
    assert "Row 2: ORA-01400" in migrate(memory([{"n": 1}] * 3), ORACLE, fails=True).error


def test_oracle_reads_any_number_and_instant_exactly(oracle_driver):
    number = Decimal("1234567890123456789012345.1234567890123")
    oracle_driver.answers["sys_extract_utc"] = [(number, "2024-01-02T03:04:05.000006000Z")]
    oracle_driver.answers['select "n" from'] = [(number,)]
    assert table_of(KEYS | {"platform": "oracle"}).to_pylist() == [{"n": number, "at": AT}]


def test_teradata_writes_in_ansi_mode_and_commits_after_ddl(monkeypatch):
    driver = Driver(monkeypatch, teradatasql, "connect", {})
    types = {"b": teradata_types.VARBYTE(9), "n": teradata_types.NUMBER(-128, 2)}
    inspector = SimpleNamespace(
        dialect=TeradataDialect(),
        has_table=lambda *_: False,
        get_columns=lambda *_: [{"name": name, "type": kind} for name, kind in types.items()],
    )
    monkeypatch.setattr(teradata.Teradata, "inspector", lambda _: nullcontext(inspector))
    keys = KEYS | {"platform": "teradata", "iswindowsauthenticated": "true", "domain": "SEA"}
    migrate(memory([{"b": b"a", "n": 7}]), keys | {"post_migrate_command": "call p()"})
    assert driver.changes()[:5] == [
        'create table "s"."graphferry_a" ("b" blob, "n" bigint) no primary index',
        "commit",
        '{fn teradata_parameter(1, VARBYTE(9))}insert into "s"."graphferry_a" ("b", "n") '
        "values (?, ?)",
        "commit",
        'rename table "s"."graphferry_a" to "s"."t"',
    ]
    assert driver.statements[-1] == "call p()"
    modes = [(call.kwargs["tmode"], call.kwargs["logmech"]) for call in driver.connect.mock_calls]
    assert modes == [("ANSI", "LDAP"), ("TERA", "LDAP")]


def test_teradata_keeps_offsets_and_fires_no_trigger_on_delete(monkeypatch):
    at = moment("2024-01-02T03:04:05+05:45")
    driver = Driver(
        monkeypatch, teradatasql, "connect", {'select "z"': [(at,)], "TriggersV": [(1,)]}
    )
    driver.description = [["z", datetime, None, 12, 0, 0, True]]
    driver.columntypename = [declared := "TIMESTAMP WITH TIME ZONE"]
    monkeypatch.setattr(teradata.Teradata, "exists", lambda *_: True)
    monkeypatch.setattr(teradata.Teradata, "columns", lambda *_: [teradata.column("z", declared)])
    keys = KEYS | {"platform": "teradata"}
    migrate(keys, keys)
    assert [sent.isoformat() for (sent,) in driver.parameters[-1]] == [at.isoformat()]
    assert "trigger" in migrate(keys, keys | OVERWRITE, fails=True).error


def test_teradata_is_given_no_value_that_it_would_replace(monkeypatch):
    """See "INSERT and GENERATED ALWAYS Identity Columns" in its SQL Data Manipulation Language."""
    driver = Driver(monkeypatch, teradatasql, "connect", {"IdColType = 'GA'": [("ID",)]})
    columns = [teradata.column(name, "INTEGER") for name in ("id", "n")]
    monkeypatch.setattr(teradata.Teradata, "exists", lambda *_: True)
    monkeypatch.setattr(teradata.Teradata, "columns", lambda *_: columns)
    keys = KEYS | {"platform": "teradata"}
    assert "id is GENERATED ALWAYS" in migrate(memory([{"id": 1}]), keys, fails=True).error
    migrate(memory([{"n": 2}]), keys)
    assert driver.changes() == ['insert into "s"."t" ("n") values (?)', "commit"]


def test_teradata_reads_padded_text_trimmed(monkeypatch):
    answers = {r'"d", trim\(trailing from "c"\)': [(date(2024, 1, 1), "a")]}
    driver = Driver(monkeypatch, teradatasql, "connect", answers)
    driver.description = [["d", date, None, 4, 0, 0, True], ["c", str, None, 9, 0, 0, True]]
    driver.columntypename = ["DATE", "CHAR"]
    found = table_of(KEYS | {"platform": "teradata", "table": "(select 1) x"})
    assert found.to_pylist() == [{"d": date(2024, 1, 1), "c": "a"}]


@pytest.mark.parametrize(
    ("column", "kept", "changed"),
    [
        (mssql.column("v", "varchar(9) collate Latin1_General_CI_AS", 1252), "é", "ł"),
        (mssql.column("v", "varchar(4) collate Latin1_General_100_CI_AS_UTF8", 65001), "🚢", "🚢 "),
        (
            mssql.column("v", "datetime"),
            moment("2024-01-01 00:00:00.007"),
            moment("2024-01-01 00:00:00.005"),
        ),
        (
            mssql.column("v", "smalldatetime"),
            moment("2024-01-01 01:01"),
            moment("2024-01-01 00:00:30"),
        ),
        (mssql.column("v", "money"), Decimal("0.0001"), Decimal("0.00001")),
        (mssql.column("v", "float"), 0.0, 5e-324),
        (mssql.column("v", "real"), 0.0, -0.0),
        (oracle.column(described("v", "BINARY_DOUBLE"), "utf-8"), 0.0, -0.0),
        (oracle.column(described("v", "VARCHAR", size=9), "utf-8"), " ", ""),
        (oracle.column(described("v", "VARCHAR", size=9), "latin-1"), "é", "€"),
        (oracle.column(described("v", "BLOB"), "utf-8"), b"\0", b""),
        (oracle.column(described("v", "DATE"), "utf-8"), AT.replace(microsecond=0), AT),
        (oracle.column(described("v", "NUMBER", 0, -127), "utf-8"), 1e100, Decimal("1" * 41)),
        (oracle.column(described("v", "NUMBER", 5, -2), "utf-8"), 1200, 1250),
        (oracle.column(described("v", "NUMBER", 5, -127), "utf-8"), 120, 123),
        (teradata.column("v", "VARCHAR(2) CHAR SET UNICODE"), "a ", "ab "),
        (teradata.column("v", "TIMESTAMP(0) WITH TIME ZONE"), AT.replace(microsecond=0), AT),
        (teradata.column("v", "NUMBER(38, 2)"), 0.25, 0.255),
    ],
    ids=lambda given: getattr(given, "declared", ""),
)
def test_what_a_column_would_change_is_refused(column, kept, changed):
    column.fit(pa.array([kept, None]))
    with pytest.raises(InexactError, match="The column v"):
        column.fit(pa.array([changed]))


@pytest.mark.parametrize(
    ("platform", "error", "is_retryable"),
    [
        (
            "mssql",
            pymssql.IntegrityError((2627, b"Violation. The duplicate key value is (private).")),
            False,
        ),
        (
            "mssql",
            pymssql.OperationalError(
                (
                    245,
                    b"Failed converting the nvarchar value 'private' to data type int.",
                )
            ),
            False,
        ),
        ("mssql", pymssql.OperationalError((18456, b"Login failed. message 20017")), False),
        ("mssql", pymssql.OperationalError((1205, b"Transaction was deadlocked")), True),
        ("mssql", pymssql.OperationalError((20047, b"DB-Lib error message 20047, sev")), True),
        ("mssql", pymssql.InterfaceError("Connection is closed."), True),
        ("mssql", pymssql.OperationalError((20002, b"Adaptive Server connection timed out")), True),
        ("mssql", pymssql.DataError((2628, b"Truncated value: 'connection timed out'.")), False),
        ("mssql", pymssql.DataError((2628, b"Truncated value: 'Connection reset by peer'")), False),
        ("mssql", pymssql.DataError((2628, b"Truncated value: 'Not connected to wifi'.")), False),
        ("oracle", oracledb.DatabaseError("ORA-03113: end-of-file on communication"), True),
        ("oracle", oracledb.DatabaseError("ORA-00001: violated\nORA-03301: (ID:private)"), False),
        ("oracle", oracledb.DatabaseError("ORA-01017: invalid credential"), False),
        ("oracle", oracledb.DatabaseError("DPY-4011: the database closed the connection"), True),
        ("teradata", teradatasql.OperationalError("[Error 8017] invalid\n at private.go"), False),
        ("teradata", teradatasql.OperationalError("[Error 2631] deadlock"), True),
    ],
)
def test_errors_are_sorted_and_quote_no_row(platform, error, is_retryable):
    source = end("source", KEYS | {"platform": platform})
    assert source.is_retryable(error) == is_retryable
    assert "private" not in source.explain(error)


@pytest.mark.parametrize("platform", ["mssql", "oracle", "teradata"])
def test_the_real_driver_takes_the_settings_and_finds_no_server(platform, monkeypatch):
    monkeypatch.setattr("graphferry.migrations.migration.FIRST_WAIT_SECONDS", 0)
    keys = KEYS | {"platform": platform, "port": servers.free_port(), "sslenabled": True}
    result = migrate(keys, memory(), fails=True, no_of_retries=1)
    assert ("refused" in result.error.lower(), result.attempts) == (True, 2), result.error


def greet_like_sql_server(listener, context, logins):
    """Answers PRELOGIN, shakes hands inside TDS packets, and notes whether a login follows."""
    connection = listener.accept()[0]
    listener.close()
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_side=True)

    def take():
        size = struct.unpack(">2xH4x", connection.recv(8, socket.MSG_WAITALL))[0]
        return connection.recv(size - 8, socket.MSG_WAITALL)

    def give(kind, data):
        connection.sendall(struct.pack(">BBH4x", kind, 1, len(data) + 8) + data)

    with connection, suppress(OSError, struct.error):
        take()
        give(4, bytes.fromhex("00000b0006 0100110001 ff 100003e80000 03"))
        while not tls.version():
            incoming.write(take())
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            if outgoing.pending:
                give(18, outgoing.read())
        incoming.write(connection.recv(9999))
        logins.append(tls.read())


@pytest.mark.parametrize(
    ("server", "is_trusted", "logs_in"),
    [
        ("127.0.0.1", True, True),
        ("127.0.0.1\\SQLEXPRESS", True, True),  # The port wins over the instance.
        ("127.0.0.1", False, False),
        ("localhost", True, False),
    ],
)
def test_sql_servers_password_goes_only_to_a_checked_server(tmp_path, server, is_trusted, logs_in):
    context, logins = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(*(files := certificate(tmp_path)))
    listener = socket.create_server(("127.0.0.1", 0))
    keys = KEYS | {"platform": "mssql", "server": server, "port": listener.getsockname()[1]}
    keys |= {"sslenabled": True, "sslcafile": str(files[0]) * is_trusted}
    thread = Thread(target=greet_like_sql_server, args=(listener, context, logins), daemon=True)
    thread.start()
    migrate(keys, memory(), fails=True)
    thread.join(5)
    assert (any(logins), thread.is_alive()) == (logs_in, False)


@pytest.mark.parametrize("before", [None, "", "/etc/own.conf"])
@pytest.mark.parametrize("is_encrypted", [True, False])
def test_sql_server_leaves_freetdsconf_as_it_was(monkeypatch, before, is_encrypted):
    monkeypatch.setenv("FREETDSCONF", before or "")
    if before is None:
        monkeypatch.delenv("FREETDSCONF")
    monkeypatch.setattr(pymssql, "connect", lambda **_: os.environ.get("FREETDSCONF"))
    during = end("source", MSSQL | {"sslenabled": is_encrypted}).connect(autocommit=False)
    assert (during != before, os.environ.get("FREETDSCONF")) == (is_encrypted, before)


UPSERT = {"savemode": "Upsert", "primarykey": "n"}
NO_PROBLEM = {r"^select count\(\*\) from": [(0,)]}


def test_sql_server_merges_under_a_lock_and_updates_no_identity(monkeypatch):
    answers = NO_PROBLEM | {"identity_columns": [("i",)]}
    driver = sql_server(monkeypatch, dict.fromkeys("niv", "int"), answers)
    migrate(memory([{"n": 1, "i": 2, "v": 3}]), MSSQL | UPSERT)
    assert driver.changes() == [
        "create table [#graphferry_a] ([n] int, [i] int, [v] int)",
        "insert into [#graphferry_a] ([n], [i], [v]) values (1, 2, 3)",
        "merge into [s].[t] with (holdlock) as t using [#graphferry_a] s on (t.[n] = s.[n]) "
        "when matched then update set [v] = s.[v] "
        "when not matched then insert ([n], [i], [v]) values (s.[n], s.[i], s.[v]);",
        "drop table [#graphferry_a]",
        "commit",
    ]


def test_oracle_stages_an_upsert_outside_its_transaction(oracle_driver):
    oracle_driver.answers |= NO_PROBLEM
    migrate(memory([{"n": 1, "at": AT}]), ORACLE | UPSERT)
    _, create, _, _, lock, merge, commit, drop = oracle_driver.changes()
    staging = '"S"."GRAPHFERRY_A"'
    assert create == f'create table {staging} as select "n", "at" from "S"."T" where 1 = 0'
    assert merge.startswith(f'merge into "S"."T" t using {staging} s on (t."n" = s."n") when')
    assert (lock, commit) == ('lock table "S"."T" in exclusive mode', "commit")
    assert (drop, oracle_driver.connect.call_count) == (f"drop table {staging}", 3)


def test_teradata_upserts_without_merge_which_needs_the_primary_index(monkeypatch):
    driver = Driver(monkeypatch, teradatasql, "connect", NO_PROBLEM)
    columns = [teradata.column(name, "INTEGER") for name in "nv"]
    monkeypatch.setattr(teradata.Teradata, "exists", lambda *_: True)
    monkeypatch.setattr(teradata.Teradata, "columns", lambda *_: columns)
    migrate(memory([{"n": 1, "v": 2}]), KEYS | UPSERT | {"platform": "teradata"})
    table, staging = '"s"."t"', '"s"."graphferry_a"'
    assert driver.changes() == [
        f'create multiset table {staging} as (select "n", "v" from {table} where 1 = 0) '
        "with no data no primary index",
        f'insert into {staging} ("n", "v") values (?, ?)',
        f'update t from {table} t, {staging} s set "v" = s."v" where t."n" = s."n"',
        f'insert into {table} ("n", "v") select s."n", s."v" from {staging} s '
        f'left join {table} t on t."n" = s."n" where t."n" is null',
        "commit",
        f"drop table {staging}",
    ]
