"""All that goes through `run_sql`, on a real PostgreSQL."""

import pytest

from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import GraphferryError
from tests.support.hasura.copying import copy
from tests.support.programs import write


def copied(hasura, tables, rows, **options):
    source, target = hasura(f"{tables}; {rows}"), hasura(tables)
    copy(source, target, **options)
    assert target.dump() == source.dump() != {}
    return source, target


def test_tables_that_need_each_other_are_written_in_one_statement(hasura):
    copied(
        hasura,
        """create table team (id serial primary key, lead int not null);
        create table member (id serial primary key, team_id int not null references team);
        alter table team add foreign key (lead) references member;
        create table badge (member_id int primary key references member)""",
        """with teams as (insert into team select n, n * 3 from generate_series(1, 20) n)
        insert into member select n, 1 + n % 20 from generate_series(1, 60) n;
        insert into badge select id from member""",
        batch=7,
    )


def test_identity_columns_keep_their_values_and_count_on(hasura):
    source, target = copied(
        hasura,
        """create table t (id int generated always as identity primary key, "it's" int default 0,
          n bigint generated always as identity, twice int generated always as (id * 2) stored,
          note text); alter table t drop "it's" """,
        "insert into t (note) select 'it''s \\ $$ ' || n from generate_series(1, 9) n;"
        "delete from t where id < 7",
    )
    source.database.execute("update t set note = null where id = 8")
    copy(source, target)
    assert target.dump() == source.dump()
    assert target.database.query("insert into t default values returning id, n") == [(10, 10)]


@pytest.mark.parametrize(
    ("options", "written", "following"),
    [
        ("", 1, 2),
        ("start 500", 7, 500),
        ("increment 10", 7, 17),
        ("increment -1", -7, -8),
        ("maxvalue 100", 101, 1),
    ],
)
def test_a_sequence_moves_only_out_of_the_way(hasura, options, written, following):
    target = hasura(
        f"""create schema "My Ids"; create sequence "My Ids"."it's" {options};
        create table t (id bigint primary key default nextval('"My Ids"."it''s"'))"""
    )
    write(target, {"t": {"id": written}})
    assert target.database.query("insert into t default values returning id") == [(following,)]


def test_values_that_graphql_would_refuse_or_change_arrive(hasura, new_graph):
    tables = """create type pair as (r float8, name text); create type mood as enum ('ok', 'sad');
        create table t (id int primary key, tags text[], docs jsonb[], sums numeric[], at pair,
          pairs pair[], f real, d float8, m mood, b bytea, i interval, r int4range, p point,
          c char(4), cash money, day date, whenever timestamptz, j jsonb)"""
    values = {
        "tags": r"array[E'a\nb', E'\t']",
        "docs": """array['"1"', '{"a": [1]}']::jsonb[]""",
        "sums": "'{1.50,2}'",
        "at": """row(1.5, 'x "y"')""",
        "pairs": "array[row(1, 'a')::pair]",
        "f": "'NaN'",
        "d, m, b, i": r"'-Infinity', 'sad', '\x00ff', '1 mon 02:03'",
        "r, p, c, cash": "'[1,5)', '(1,2)', 'ab', 12.5",
        "day, whenever, j": """'2024-02-29', 'infinity', '"text"'""",
    }
    rows = [
        f"insert into t (id, {names}) values ({n}, {v})"
        for n, (names, v) in enumerate(values.items())
    ]
    rows.append("insert into t (id, tags) values (99, array['a', null])")
    # One by one, each row takes the way that it needs. Together, all go through SQL.
    source, _ = copied(hasura, tables, ";".join(rows), batch=1)
    old = hasura(tables, version=(2, 1))
    copy(source, old)
    backup = new_graph(Endpoint.parse(old.endpoint).open().schema)
    copy(old, backup)
    copy(backup, restored := hasura(tables))
    assert restored.dump() == old.dump() == source.dump()


def test_new_values_of_an_enum_table_arrive(hasura):
    tables = """create table color (value text primary key); insert into color values ('red');
        create table car (id int primary key, paint text references color)"""
    settings = {"color": {"is_enum": True}}
    rows = "insert into color values ('blue'); insert into car values (1, 'blue'), (2, 'red')"
    source = hasura(f"{tables}; {rows}", settings=settings)
    copy(source, target := hasura(tables, settings=settings))
    assert target.dump() == source.dump()


@pytest.mark.parametrize("key", ["int", "int generated always as identity"])
def test_a_refusal_names_its_row_and_quotes_no_other(hasura, key):
    target = hasura(f"create table t (id {key} primary key, n int check (n > 0), note text)")
    rows = [{"id": n, "n": n, "note": "private"} for n in (2, 0, 1)]
    with pytest.raises(GraphferryError, match=r't \{"id":0\}.*check constraint') as raised:
        write(target, {"t": rows})
    assert "private" not in str(raised.value)


def test_other_schemas_partitions_and_views_are_told_apart(hasura, caplog):
    tables = """create schema shop;
        create table shop.sale (id int, day date, primary key (day, id)) partition by range (day);
        create table shop.sale_all partition of shop.sale default;
        create table refund (id int primary key, sale int, day date,
          foreign key (day, sale) references shop.sale);
        create view total as select count(*) from refund"""
    rows = """insert into shop.sale values (1, '2024-01-01');
        insert into refund values (1, 1, '2024-01-01')"""
    settings = {"sale_all": None}
    source = hasura(f"{tables}; {rows}", settings=settings)
    copy(source, target := hasura(tables, settings=settings))
    assert target.dump() == source.dump()
    assert "not copied: total" in caplog.text


def test_a_deletion_that_would_cascade_out_of_sight_is_refused(hasura):
    target = hasura(
        """create table t (id int primary key); insert into t values (1);
        create table hidden (t int references t on delete cascade);
        insert into hidden values (1)""",
        settings={"hidden": None},
    )
    with pytest.raises(GraphferryError, match="Rows of hidden refer to it"):
        write(target, {"t__Deletion": {"where": {"id": 1}}})
    assert list(target.dump()) == list(target.database.tables)
