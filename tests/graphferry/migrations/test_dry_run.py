import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from graphferry import GraphferryError, migrate
from tests.support.postgres_server import postgres  # noqa: F401
from tests.support.programs import graphferry as command


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.fixture(autouse=True)
def shop():
    people = "create table people (id integer primary key, name text not null)"
    sql("shop.db", f"{people}; insert into people values (1, 'a'), (2, 'b')")
    sql("old.db", "create table people (id integer primary key); insert into people values (1)")
    Path("old.csv").write_text("id\n1\n")


def plans(*arguments, **options):
    def on_disk():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = on_disk()
    try:
        return [result.plan for result in migrate(*arguments, dry_run=True, **options).migrations]
    finally:
        assert on_disk() == before


@pytest.mark.parametrize(
    ("destination", "options", "action"),
    [
        ("new/a.db", {}, "create"),
        ("new/{table}.xlsx", {}, "create"),
        ("old.csv", {"tables": "people", "mode": "overwrite"}, "replace"),
        ("old.db", {"mode": "append", "add_columns": True}, "append"),
        ("old.db", {"cursor": "id", "state": "state.json", "add_columns": True}, "upsert"),
    ],
)
def test_it_counts_the_rows_and_changes_nothing(destination, options, action):
    (plan,) = plans("shop.db", destination, **options)
    assert (plan.action, plan.rows) == (action, 2)
    assert [column.name for column in plan.columns] == ["id", "name"]


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        (["shop.db", "old.db"], {}, "give --mode"),
        (["shop.db", "old.csv"], {"tables": "people"}, "give --mode"),
        (["shop.db", "old.db"], {"mode": "append"}, "--add-columns"),
        (["old.csv", "a.db"], {"mode": "upsert"}, "needs a key"),
        (["shop.db", "a.db"], {"tables": "peple"}, "Did you mean people"),
        (["shop.db", "a.db"], {"cursor": "id"}, "--state"),
    ],
)
def test_it_fails_where_a_run_would(arguments, options, reason):
    for call in (plans, migrate):
        with pytest.raises(GraphferryError, match=reason):
            call(*arguments, **options)


@pytest.mark.slow
def test_the_command_shows_each_column():
    done = command("migrate", "shop.db", "old.db", "--mode=upsert", "--add-columns", "--dry-run")
    assert [" ".join(line.split()).lower() for line in done.stdout.splitlines()[:3]] == [
        "sqlite shop.db/main.people: 2 rows. would upsert into sqlite old.db/people.",
        "id integer -> integer, key",
        "name text -> text, to be added",
    ]


@pytest.mark.outside
def test_the_planned_types_are_those_that_a_run_creates(postgres):  # noqa: F811
    keys = postgres.keys()
    source = {"platform": "sqlite", "path": "shop.db", "table": "people"}
    job = {"source": source, "destination": keys | {"pre_migrate_command": "select 1"}}
    (plan,) = plans(job)
    assert postgres.sql(f"select to_regclass('{keys['table']}')") == [(None,)]
    migrate(job)
    assert [(column.name, column.stored_as) for column in plan.columns] == postgres.sql(
        "select column_name, data_type from information_schema.columns "
        f"where table_name = '{keys['table']}' order by ordinal_position"
    )
