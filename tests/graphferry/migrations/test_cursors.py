"""A cursor with a state file, from SQLite, PostgreSQL and MariaDB into SQLite."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import graphferry
from graph_core.errors import ConfigError, GraphferryError
from graphferry.runner.state.lock import locked
from tests.graphferry.migrations.platforms.shared.test_sql_databases import (  # noqa: F401
    Sqlite,
    db,
    new_name,
)
from tests.support.mysql_server import mysql  # noqa: F401
from tests.support.postgraphile import Database, pagila_database
from tests.support.postgres_server import PASSWORD, postgres  # noqa: F401

# ruff: noqa: F811
NOW = datetime.now(UTC).replace(tzinfo=None, microsecond=0)


class Copy:
    """A table of `id`, `v` and the cursor `c`, and its copy."""

    def __init__(self, source, folder, kind="integer"):
        self.source, self.table, self.kind = source, new_name(), kind
        self.target, self.state = Sqlite(folder / "copy.sqlite"), folder / "state.json"
        source.sql(f"create table {self.table} (id integer primary key, v integer, c {kind} null)")

    def put(self, key, value, cursor):
        """A time is given in seconds before now."""
        platform, literal = self.source.keys()["platform"], "null" if cursor is None else cursor
        if cursor is not None and self.kind != "integer":
            literal = f"'{NOW - timedelta(seconds=cursor)}{'+00' * (self.kind == 'timestamptz')}'"
            if platform == "sqlite":
                literal = literal.replace(" ", "T").replace("+00", "Z")
            elif platform == "mysql" and self.kind == "timestamp":
                literal = f"convert_tz({literal}, '+00:00', @@time_zone)"
        self.source.sql(f"delete from {self.table} where id = {key}")
        self.source.sql(f"insert into {self.table} (id, v, c) values ({key}, {value}, {literal})")

    def job(self, source=(), **destination):
        return {
            "source": self.source.keys(self.table, cursor="c") | dict(source),
            "destination": self.target.keys("t", savemode="Upsert") | destination,
        }

    def run(self, source=(), **destination):
        """Checks that the copy is equal, and gives how many rows were read."""
        report = graphferry.migrate(self.job(source, **destination), state=self.state)
        self.notes = " ".join(report.migrations[0].notes)
        rows = "select id, v from {} order by id"
        assert self.target.sql(rows.format("t")) == self.source.sql(rows.format(self.table))
        return report.migrations[0].rows


@pytest.fixture
def copy(tmp_path):
    copy = Copy(Sqlite(tmp_path / "source.sqlite"), tmp_path)
    copy.put(1, 0, 1), copy.put(2, 0, 5000)
    assert (copy.run(), copy.run()) == (2, 1)
    return copy


@pytest.fixture(params=["local", "instant"])
def timed(request, db, tmp_path):
    kinds = ("datetime", "timestamp") if db.keys()["platform"] == "mysql" else ()
    return Copy(db, tmp_path, (kinds or ("timestamp", "timestamptz"))[request.param == "instant"])


def test_changed_late_and_undated_rows_are_read_despite_a_time_in_the_future(timed):
    for key, seconds in enumerate((9000, 1400, 1000, None, -90000)):
        timed.put(key, 0, seconds)
    assert timed.run() == 5
    timed.put(0, 1, 10), timed.put(3, 1, None), timed.put(5, 1, 1300)
    assert timed.run() == 5  # All but the one of 1,400 seconds ago.
    assert timed.run() == 3
    timed.put(6, 1, 2000)
    assert timed.run({"lookback": 2000}) == 7


def test_rows_that_share_one_old_time_are_read_again_only_if_another_joins_them(timed):
    for key in range(3):
        timed.put(key, 0, 200_000)
    assert (timed.run(), timed.run()) == (3, 0)
    timed.put(3, 0, 200_001)
    assert timed.run() == 1
    timed.put(4, 0, 200_000)
    assert timed.run() == 5


def test_a_date_looks_back_over_midnight(db, tmp_path):
    copy = Copy(db, tmp_path, "date")
    insert = f"insert into {copy.table} values ({{0}}, 0, '2024-01-0{{0}}')".format
    db.sql(insert(1)), db.sql(insert(3))
    assert copy.run() == 2
    db.sql(insert(2))
    assert copy.run() == 2


def test_a_number_looks_back_by_a_count_also_in_ranges(db, tmp_path):
    copy = Copy(db, tmp_path)
    copy.put(1, 0, 1), copy.put(2, 0, 5000)
    assert copy.run() == 2
    copy.put(3, 0, 4000), copy.put(4, 0, 5001)
    assert copy.run({"primarykey": "id", "lowerBound": 0, "upperBound": 6, "numPartitions": 2}) == 3
    assert copy.run({"lookback": 0}) == 1


@pytest.mark.parametrize("kind", ["integer", "decimal(20, 2)"])
def test_outliers_hide_no_changes_and_rows_that_leave_raise_no_doubt(db, tmp_path, kind):
    copy = Copy(db, tmp_path, kind)
    copy.kind = "integer"
    rows = ", ".join(f"({n}, 0, {n})" for n in range(1, 151))
    db.sql(f"insert into {copy.table} values {rows}, (200, 0, 999999), (201, 0, 999999999)")
    assert (copy.run(), copy.run()) == (152, 1)
    copy.put(7, 1, 151)
    assert copy.run() == 152
    assert "new values far below its greatest, 999999999" in copy.notes
    copy.put(150, 1, 10**9)
    assert (copy.run(), copy.notes) == (2, "")


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_a_time_since_1970_looks_back_five_minutes_in_any_unit(tmp_path, per_second):
    copy, now = Copy(Sqlite(tmp_path / "source.sqlite"), tmp_path), 1_700_000_000
    copy.put(1, 0, (now - 2000) * per_second), copy.put(2, 0, now * per_second)
    assert copy.run() == 2
    copy.put(3, 0, (now - 300) * per_second)
    assert copy.run() == 2


@pytest.mark.parametrize(("lost", "rows"), [("", 2), ("rows", 3), ("file", 3)])
def test_a_dry_run_counts_what_a_run_reads_and_changes_nothing(copy, tmp_path, lost, rows):
    copy.put(3, 0, 6000)
    if lost == "rows":
        copy.target.sql("delete from t")
    elif lost:
        (tmp_path / "copy.sqlite").unlink()
    before = copy.state.read_bytes(), set(tmp_path.iterdir())
    (result,) = graphferry.migrate(copy.job(), state=copy.state, dry_run=True).migrations
    assert (copy.state.read_bytes(), set(tmp_path.iterdir())) == before
    assert result.plan.rows == copy.run() == rows
    assert " ".join(result.notes) == copy.notes


@pytest.mark.parametrize(
    ("side", "change", "note"),
    [
        ("target", "delete from t where id = 1", "lost rows"),
        ("target", "drop table t", "lost rows"),
        ("target", "alter table t drop v", "lost rows or columns"),
        ("source", "update {} set c = id, v = 1", "gone back"),
        ("source", "alter table {} add extra default 7", "columns or the job have changed"),
    ],
)
def test_all_rows_are_read_when_the_state_is_in_doubt(copy, side, change, note):
    getattr(copy, side).sql(change.format(copy.table))
    assert copy.run(addcolumns=True) == 2
    assert note in copy.notes


def test_a_doubt_outlasts_a_run_that_fails_after_its_commit(copy):
    copy.target.sql("delete from t")
    with pytest.raises(GraphferryError):
        copy.run(post_migrate_command="fail")
    assert copy.run() == 2


def test_a_source_that_was_seen_empty_starts_over(copy):
    copy.source.sql(f"delete from {copy.table}")
    graphferry.migrate(copy.job(), state=copy.state)
    copy.put(1, 1, 1), copy.put(2, 1, 9000)
    assert copy.run() == 2


@pytest.mark.outside
def test_tables_of_one_name_on_two_search_paths_are_told_apart(postgres, tmp_path):
    target, schemas = Sqlite(tmp_path / "t.sqlite"), (new_name(), new_name())
    for schema, rows in zip(schemas, ("(1, 5000)", "(2, 1), (3, 9000)"), strict=True):
        postgres.sql(f"create schema {schema}; create table {schema}.t (id, c) as values {rows}")
        source = postgres.keys("t", cursor="c", currentschema=schema)
        job = {
            "source": source,
            "destination": target.keys("t", savemode="Upsert", primarykey="id"),
        }
        graphferry.migrate(job, state=tmp_path / "state.json")
    assert target.sql("select id from t") == [(1,), (2,), (3,)]


def test_a_pre_command_that_empties_the_destination_is_noticed(copy):
    assert copy.run(pre_migrate_command="delete from t") == 2


def test_each_source_and_destination_has_its_own_place(copy, tmp_path):
    first, copy.target = copy.target, Sqlite(tmp_path / "other.sqlite")
    copy.put(1, 1, 7000), copy.put(3, 1, 9000)
    assert copy.run() == 3
    copy.target = first
    assert (copy.run(), copy.run()) == (3, 1)
    assert copy.run({"table": f"(select * from {copy.table}) x"}) == 3


@pytest.mark.parametrize("action", ["select raise(abort, 'no')", "update t set v = -1"])
def test_state_stays_if_rows_are_refused_or_fail_verification(copy, action):
    before = copy.state.read_bytes()
    copy.put(3, 1, 7000), copy.put(4, 1, 9000)
    copy.target.sql(f"create trigger spoil after insert on t begin {action}; end")
    with pytest.raises(GraphferryError):
        graphferry.migrate(copy.job() | {"verifymigration": True}, state=copy.state)
    assert copy.state.read_bytes() == before


def test_a_file_of_version_1_is_read_and_others_are_left_alone(copy):
    stored = json.loads(copy.state.read_text())
    assert (stored["format"], stored["version"]) == ("graphferry-cursors", 1)
    assert stored["tables"][0] | {"source": "", "destination": "", "scope": ""} == {
        **{"source": "", "destination": "", "shape": "705250550c9c263a", "value": 5000},
        **{"scope": "", "ties": 0, "columns": ["id", "v", "c"], "rows": 2, "doubt": ""},
        **{"start": 4000, "below": [1]},
    }
    for text, reason in (
        (json.dumps(stored | {"version": 2}), "Upgrade graphferry"),
        (json.dumps(stored | {"tables": [{}]}), "Delete it"),
        (json.dumps(copy.job()), "does not hold a migration's cursors"),
        ("{", "Delete it"),
    ):
        copy.state.write_text(text)
        with pytest.raises(ConfigError, match=reason):
            copy.run()
        assert copy.state.read_text() == text


def test_jobs_that_would_go_wrong_are_refused(copy, tmp_path):
    def refused(reason, job, state=copy.state):
        with pytest.raises(GraphferryError, match=reason):
            graphferry.migrate(job, state=state)

    refused("would double", copy.job(savemode="Append"))
    refused("would lose", copy.job(savemode="Overwrite"))
    refused("only the changed", copy.job({"alias": "a"}) | {"sql": {"query": "select * from a"}})
    refused("go together", copy.job(), None)
    refused("go together", copy.job({"cursor": ""}))
    refused("Cannot save", copy.job(), tmp_path / "no/state.json")
    refused("no column cc", copy.job({"cursor": "cc"}))
    refused("none of the source's tables", copy.job({"cursor": "cc", "table": ""}, table=""))
    with locked(copy.state):
        refused("Another run", copy.job())
    copy.source.sql(f"update {copy.table} set c = 'soon'")
    refused("must hold times", copy.job())


def test_many_tables_move_together_and_one_without_the_cursor_is_read_whole(db, tmp_path):
    source, (first, second) = Sqlite(tmp_path / "s.sqlite"), sorted([new_name(), new_name()])
    source.sql(f"create table {first} (id integer primary key, c integer)")
    source.sql(f"create table {second} (id integer primary key)")
    source.sql(f"insert into {first} values (1, 1), (2, 5000)")
    source.sql(f"insert into {second} values (1)")
    job = {
        "source": source.keys(cursor="c") | {"table": ""},
        "destination": db.keys(savemode="Upsert", addcolumns=True) | {"table": ""},
    }

    def run():
        report = graphferry.migrate(job, state=tmp_path / "state.json")
        assert "no column c" in report.migrations[1].notes[0]
        return [result.rows for result in report.migrations]

    assert (run(), run()) == ([2, 1], [1, 1])
    source.sql(f"insert into {first} values (3, 7000), (4, 9000)")
    source.sql(f"alter table {second} add extra integer default 7")
    source.sql(f"insert into {second} (id) values (2)")
    db.sql(f"alter table {second} add own integer default 0 check (id = 1 or own = 1)")
    with pytest.raises(GraphferryError, match=r"(?i)constraint"):
        run()
    assert db.sql(f"select id from {first} order by id") == [(1,), (2,)]
    db.sql(f"insert into {second} (id, own) values (2, 1)")
    assert run() == [3, 2]
    assert db.sql(f"select extra from {second}") == [(7,), (7,)]


def test_a_dropped_column_is_filled_though_an_earlier_table_failed_meanwhile(db, tmp_path):
    source, (first, second) = Sqlite(tmp_path / "s.sqlite"), sorted([new_name(), new_name()])
    for table in (first, second):
        source.sql(f"create table {table} (id integer primary key, v integer, c integer)")
        source.sql(f"insert into {table} values (1, 7, 1), (2, 7, 5000)")
    job = {
        "source": source.keys(cursor="c") | {"table": ""},
        "destination": db.keys(savemode="Upsert", addcolumns=True) | {"table": ""},
    }
    graphferry.migrate(job, state=tmp_path / "state.json")
    db.sql(f"alter table {second} drop v")
    db.sql(f"alter table {first} add own integer default 0 check (id < 3 or own = 1)")
    source.sql(f"insert into {first} values (3, 7, 5001)")
    with pytest.raises(GraphferryError, match=r"(?i)constraint"):
        graphferry.migrate(job, state=tmp_path / "state.json")
    source.sql(f"delete from {first} where id = 3")
    graphferry.migrate(job, state=tmp_path / "state.json")
    assert db.sql(f"select v from {second}") == [(7,), (7,)]


@pytest.mark.outside
def test_pagila_is_equal_again_after_updates_a_late_commit_and_a_new_column(tmp_path, monkeypatch):
    source, target = pagila_database(name := new_name()), Database(name, "select")
    source.sql(f"""create role {name} login password '{PASSWORD}' in role pg_read_all_data;
        alter role {name} set default_transaction_read_only = on""")
    with source.connect() as connection:
        place = f"127.0.0.1:{connection.info.port}"
    ends = f"postgres://{name}@{place}/{source.name}", f"postgres://postgres@{place}/{target.name}"
    for variable in ("SRC_PASSWORD", "DST_PASSWORD"):
        monkeypatch.setenv(variable, PASSWORD)

    def run(**options):
        state = tmp_path / "state.json"
        report = graphferry.migrate(*ends, cursor="last_update", state=state, **options)
        rows = {result.sources[0].rpartition(".")[2]: result.rows for result in report.migrations}
        assert len(rows) == 15
        for table in rows:
            text = f"select t::text from {table} t order by 1"
            assert target.sql(text) == source.sql(text), table
        return rows

    assert run()["rental"] == 16_044
    with source.connect() as slow, slow.transaction():
        slow.execute("update actor set first_name = 'LATE' where actor_id = 1")
        source.sql("""update actor set first_name = 'EARLY' where actor_id = 2;
            update film set rental_rate = 9.99, rating = 'G' where film_id <= 7;
            update payment set amount = 0 where customer_id = 1;
            insert into film_actor values (2, 1);
            with s as (insert into store values (9001, 9001, 1))
            insert into staff (staff_id, first_name, last_name, address_id, store_id, username)
              values (9001, 'A', 'B', 1, 9001, 'ab')""")
        rows = run()
    assert [rows[table] for table in ("actor", "film", "film_actor", "inventory")] == [1, 7, 1, 0]
    source.sql("alter table customer add points int not null default 5")
    with pytest.raises(GraphferryError, match="--add-columns"):
        run()
    rows = run(add_columns=True)
    assert [rows[table] for table in ("actor", "customer", "inventory")] == [2, 599, 0]
