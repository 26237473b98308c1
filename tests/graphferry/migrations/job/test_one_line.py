import csv
import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, OptionError, migrate, migration_job
from graphferry.local_graph.storage.graph_file import APPLICATION_ID
from local_cli.commands.migrate import command
from tests.support import mysql_server, postgres_server
from tests.support.mysql_server import mysql  # noqa: F401
from tests.support.postgres_server import postgres  # noqa: F401

PEOPLE = [(1, "=1+1"), (2, "'@a"), (3, None), (4, ""), (5, "-5")]
PG, OTHER_PG = "postgres://app@127.0.0.1:1/a", "postgres://app@127.0.0.1:2/a"
MY, OTHER_MY = "mysql://app@127.0.0.1:1/a", "mysql://app@127.0.0.1:2/a"


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for name in ("PGPASSWORD", "MYSQL_PWD", "SRC_PASSWORD", "DST_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("create table people (id integer primary key, name text)")
        db.execute('create table "old pets" as select 7 as id')
        db.executemany("insert into people values (?, ?)", PEOPLE)


def rows(path, table="people"):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(f'select * from "{table}"').fetchall()


def ends(*arguments, **options):
    return list(migration_job(*arguments, **options)["migrations"][0].values())


def test_what_exists_is_written_to_only_in_the_mode_that_is_given():
    Path("people.csv").write_text("id\n007\n")
    migrate("people.csv", "a.sqlite")
    with pytest.raises(GraphferryError, match="give --mode"):
        migrate("people.csv", "a.sqlite")
    migrate("people.csv", "a.sqlite", mode="append")
    assert rows("a.sqlite") == [("007",), ("007",)]
    migrate("people.csv", "sqlite:///a.sqlite", mode="overwrite")
    assert rows("a.sqlite") == [("007",)]


def test_the_printed_job_gives_the_same_rows():
    printed = CliRunner().invoke(command, ["shop.db", "${a}.db", "--tables", "p*", "--print-job"])
    assert not Path("${a}.db").exists()
    Path("job.json").write_text(printed.stdout)
    migrate("job.json")
    assert rows("${a}.db") == PEOPLE


def test_a_named_csv_has_no_formula_and_reads_back():
    migrate("shop.db", "out.csv", tables="people")
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", "''@a", "", "", "-5"]
    migrate("out.csv", "back.db", tables="people")
    assert rows("back.db") == [(str(key), name) for key, name in PEOPLE]


def test_another_programs_csv_keeps_its_apostrophes():
    Path("My people.tsv.gz").write_bytes(gzip.compress(b"a\tb\n'=1\tx,y\n"))
    migrate("My people.tsv.gz", "a.db")
    assert rows("a.db", "My people") == [("'=1", "x,y")]


def test_a_named_file_is_replaced_only_on_request_and_only_by_a_whole_one():
    Path("out.parquet").write_text("old")
    Path("bad.csv").write_text("a\n" + "1\n" * 99_999 + "1,2\n")
    for source, mode in (("shop.db", None), ("bad.csv", "overwrite")):
        with pytest.raises(GraphferryError, match="line 100001" if mode else "give --mode"):
            migrate(source, "out.parquet", mode=mode, tables=() if mode else "people")
    assert [path.read_text() for path in Path().glob("out*")] == ["old"]
    migrate("shop.db", "out.parquet", tables="old pets", mode="overwrite")
    assert pq.read_table("out.parquet").to_pydict() == {"id": [7]}


def test_each_table_gets_a_file():
    migrate("shop.db", "out/{table}.jsonl.gz", verify=True)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "old pets.jsonl.gz",
        "people.jsonl.gz",
    ]
    assert json.loads(gzip.decompress(Path("out/old pets.jsonl.gz").read_bytes())) == {"id": 7}


def test_a_url_gives_its_keys():
    url = "postgresql+psycopg://a%40b@[::1]:5/my%20shop?sslmode=require&currentSchema=s"
    assert ends(url, "a.db")[0] == {
        **{"platform": "postgres", "server": "::1", "port": "5", "database": "my shop"},
        **{"login": "a@b", "sslenabled": True, "currentschema": "s"},
    }


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        (["shop.db", "sqlite:///./shop.db"], {}, "are the same"),
        (["postgres://a@localhost/x", "postgresql://b@127.0.0.1:5432/x"], {}, "are the same"),
        (["postgres://app:hunter22@127.0.0.1/a", "a.db"], {}, "set SRC_PASSWORD"),
        (["a.db", "mysql://app:12/hunter22#@127.0.0.1/a"], {}, "set DST_PASSWORD"),
        (["postgres://a@b:hunter22@127.0.0.1/a", "a.db"], {}, "set SRC_PASSWORD"),
        (["*.csv", "all.csv"], {"mode": "overwrite"}, "SRC takes in DST"),
        (["a.db", f"{PG}?password=hunter22"], {}, "set DST_PASSWORD"),
        (["a.db", "host=127.0.0.1 password=hunter22"], {}, "DST is neither"),
        (["postgres://app:hunter22@127.0.0.1/a"], {}, "Give a destination"),
        (["postgres://127.0.0.1", "a.db"], {}, "expected a URL such as"),
        (["redis://127.0.0.1/0", "a.db"], {}, "need a job's file"),
        (["shop.db", "out.csv"], {}, r"Name it with --tables.* \{table\}.csv"),
        (["shop.db", "out.csv"], {"tables": "people", "mode": "append"}, "written whole"),
        (["shop.db", "a.db"], {"tables": ""}, "empty name"),
        (["shop.db", "a.db"], {"mode": "merge"}, "no mode merge"),
        (["shop.db", "a.db"], {"mode": "append", "cursor": "id"}, "--cursor needs"),
        (["*.csv", "a.db"], {}, "Name the table"),
        (["job.json"], {"mode": "upsert"}, "--mode is for `migrate SRC DST`"),
        (["job.json"], {"engine": "sprak"}, "no engine sprak"),
    ],
)
def test_a_doubtful_line_is_refused(arguments, options, reason):
    with pytest.raises(OptionError, match=reason) as raised:
        migrate(*arguments, **options)
    assert b"hunter22" not in raised.value.report.to_json()
    assert list(Path().iterdir()) == [Path("shop.db")]


def test_a_local_graph_is_not_taken_for_a_database():
    with closing(sqlite3.connect("graph.db")) as db:
        db.execute(f"pragma application_id = {APPLICATION_ID}")
    with pytest.raises(OptionError, match="is a local graph"):
        migrate("shop.db", "graph.db")


def test_a_password_goes_to_its_own_end_alone(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter22")
    assert [end.get("password") for end in ends(PG, MY)] == ["${PGPASSWORD}", None]
    with pytest.raises(OptionError, match="PGPASSWORD would go to both servers"):
        ends(PG, OTHER_PG)
    monkeypatch.setenv("DST_PASSWORD", "hunter22")
    with pytest.raises(OptionError, match="PGPASSWORD would go to both servers"):
        ends(PG, OTHER_PG)
    monkeypatch.setenv("DST_PASSWORD", "hunter33")
    assert [end["password"] for end in ends(PG, OTHER_PG)] == ["${PGPASSWORD}", "${DST_PASSWORD}"]
    Path(".my.cnf").write_text("[client]\npassword = hunter22\n")
    assert [end.get("optionfile") for end in ends(MY, OTHER_MY)] == ["~/.my.cnf", None]
    monkeypatch.delenv("DST_PASSWORD")
    with pytest.raises(OptionError, match=r"\.my\.cnf would go to both servers"):
        ends(MY, OTHER_MY)


@pytest.mark.outside
def test_the_drivers_own_files_give_the_passwords(postgres, mysql):  # noqa: F811
    table = postgres.keys()["table"]
    postgres.sql(f"create table {table} as select 1 as id")
    Path(".pgpass").write_text(f"127.0.0.1:{postgres.port}:*:postgres:{postgres_server.PASSWORD}")
    Path(".pgpass").chmod(0o600)
    source = f"postgres://postgres@127.0.0.1:{postgres.port}/postgres"
    destination = f"mysql://127.0.0.1:{mysql.port}/shop"
    login = f'!includedir x\n[client]\n  user=app\npassword="{mysql_server.PASSWORD}"\n'
    Path(".my.cnf").write_text(f"{login}host=db.example\n")
    with pytest.raises(graphferry.GraphferryError, match="Access denied"):
        migrate(source, destination, tables=table)
    Path(".my.cnf").write_text(f"{login}host=localhost\n")
    migrate(source, destination, tables=table)
    assert mysql.sql(f"select * from {table}") == [(1,)]
