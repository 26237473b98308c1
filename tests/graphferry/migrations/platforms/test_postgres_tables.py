"""Whole databases from PostgreSQL to PostgreSQL.

GRAPHFERRY_SCHEMAS=300 runs that many generated ones.
"""

import os
import signal
import subprocess
import sys
import time

import pytest

from graph_core import exact_json
from graphferry.migrations.platforms.postgres.ends import PostgresSource
from tests.support.hasura.postgres import install_postgis
from tests.support.hasura.random_databases import RandomDatabase
from tests.support.postgres_server import postgres  # noqa: F401
from tests.support.whole_databases import Database, move

pytestmark = pytest.mark.outside
EVERYTHING = r"""
create extension citext; create extension btree_gist; create schema "Odd; schema";
create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
create type mood as enum ('it''s', 'first', '100%');
alter type mood add value 'second' before '100%';
create function is_even(int) returns boolean immutable language sql as 'select $1 % 2 = 0';
create domain even as int default 2 not null constraint is_even check (is_even(value));
create domain word as text collate "C";
create type pair as (moods mood[], word word, name text collate caseless);
create type span as range (subtype = float8, subtype_diff = float8mi);
create sequence tickets as smallint start 90 increment -3 maxvalue 100 minvalue 1 cycle;
create sequence in_a_body start 7;
create function inner_code() returns text language plpgsql as
  $$ begin return 'c' || nextval('public.in_a_body'); end $$;
create function code() returns text language sql as 'select public.inner_code()';
create table "Odd; schema"."a ""b"".%s; --" (
  "Id %s" bigint generated always as identity (start 10 increment 5) primary key,
  gone int, "x""; drop" text default '%(a)s '' \' collate caseless unique, n even, pair pair,
  spans span_multirange, ticket int default nextval('tickets'), code text default code(),
  twice int generated always as (n * 2) stored, mail citext, during tsrange, word word,
  wait interval default '-1 day +02:00', exclude using gist (ticket with =, during with &&)
) with (fillfactor = 70);
alter table "Odd; schema"."a ""b"".%s; --" drop gone;
insert into "Odd; schema"."a ""b"".%s; --" (pair, spans, word)
  values ('("{first}",w,N)', '{[1,2)}', 'long');
alter domain word add constraint short check (length(value) < 3) not valid;
create unlogged table plain (id serial, n int);
insert into plain (n) values (-1), (-1);
alter table plain add constraint positive check (n > 0) not valid, enable row level security,
  force row level security;
create index on plain (is_even(n) desc nulls last) include (id) where n > 3;
comment on table plain is 'it''s'; comment on column plain.n is '100%';
create table events (id serial, day date not null, kind mood, primary key (id, day),
  check (id > 0)) partition by range (day);
create table old (kind mood, day date not null, id int not null, constraint events_id_check
  check (id > 0)) partition by hash (id);
create table old_0 partition of old for values with (modulus 2, remainder 0);
create table "Odd; schema".old_1 partition of old for values with (modulus 2, remainder 1);
alter table events attach partition old for values from (minvalue) to ('2020-02-01');
create table other partition of events default;
create index on events (kind); create index on other (day);
insert into events (day) select date '2020-01-29' + n from generate_series(0, 5) n;
create table notes (id int, day date, foreign key (id, day) references events on delete cascade);
insert into notes select id, day from events;
create table animal (id serial primary key, legs int default 4 check (legs >= 0));
create table bird (wings int) inherits (animal);
alter table bird alter legs set default 2, alter legs set not null;
insert into animal default values; insert into bird (wings) values (2);
create table sized (n int, twice int generated always as (n * 2) stored);
create table adopted (like sized including generated); alter table adopted inherit sized;
insert into adopted values (1);
create table restarted (id serial); alter sequence restarted_id_seq restart with 500;
"""
SHOP = """
create table orders (id serial primary key, customer int not null);
create table customers (id serial primary key, best int references orders on delete cascade);
insert into orders (customer) values (1), (2); insert into customers (best) values (2), (1);
alter table orders add foreign key (customer) references customers;
comment on table orders is 'Orders';
create table zones (n int); insert into zones values (1), (1);
"""


@pytest.fixture
def new(postgres):  # noqa: F811
    made = []
    yield lambda setup="": made.append(Database(postgres, setup)) or made[-1]
    for database in made:
        postgres.sql(f"drop database {database.name} with (force)")


def assert_same(copy, source):
    assert copy.rows() == source.rows() != {}
    assert copy.definitions() == source.definitions() != {}


@pytest.mark.parametrize("is_verified", [False, True])
def test_every_kind_of_definition_arrives(new, is_verified):
    source, copy = new(EVERYTHING), new()
    report = move(source.keys(), copy.keys(), verifymigration=is_verified)
    assert report.notes == []
    assert_same(copy, source)
    insert = 'insert into "Odd; schema"."a ""b"".%s; --" as t ("x""; drop") values (1) returning t'
    assert copy.sql(insert) == source.sql(insert)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHFERRY_SCHEMAS", 4))))
def test_a_generated_database_arrives_and_is_overwritten(new, seed):
    install_postgis()
    made = RandomDatabase(seed)
    extensions = "".join(f"create extension {name};" for name in ("citext", "hstore", "postgis"))
    source, copy = new(extensions + made.schema), new()
    source.sql("drop function note cascade")
    for table, rule in source.sql(
        "select tablename, rulename from pg_rules where rulename ~ '^tab'"
    ):
        source.sql(f"drop rule {rule} on {table}")
    for _ in range(2):
        source.sql(f"set session_replication_role = replica; {made.change(deletes=True)}")
        move(source.keys(), copy.keys(savemode="Overwrite"))
        assert copy.rows() == source.rows()
        ours, theirs = copy.definitions({"SEQUENCE SET"}), source.definitions({"SEQUENCE SET"})
        assert ours.items() <= theirs.items()
        assert {kind for kind, *_ in theirs.keys() - ours.keys()} <= {
            *("TYPE", "DOMAIN", "COLLATION", "EXTENSION", "COMMENT")  # Those that nothing uses.
        }


def test_a_destination_s_settings_change_no_value(new):
    source, copy = new("create table t as select array['a', null] a, 'b <c/>'::xml x"), new()
    for setting in ("array_nulls = off", "xmloption = document"):
        copy.sql(f"alter database {copy.name} set {setting}")
    move(source.keys(), copy.keys())
    assert copy.sql("select a[2], x::text from t") == [(None, "b <c/>")]


@pytest.mark.parametrize(
    ("made", "column"),
    [
        ("domain d as numeric(9, {})", "a d[] default '{1.25}'"),
        ("type d as (n numeric(9, {}))", "a d default '(1.25)'"),
        ("function d() returns int immutable return {}", "a int generated always as (d()) stored"),
    ],
)
def test_a_type_or_function_of_the_same_name_is_used_only_if_equal(new, made, column):
    table = f"create table t ({column}); insert into t default values"
    source = new(f"create {made.format(2)}; {table}")
    equal, other = (new(f"create {made.format(n)}") for n in (2, 1))
    move(source.keys(), equal.keys())
    assert_same(equal, source)
    assert "another definition" in move(source.keys(), other.keys(), fails=True).cause
    assert other.rows() == {}


def test_extreme_values_pass_in_binary_and_are_counted(new):
    values = r"""
    'NaN'::numeric a, 1.50 b, '-0'::float8 c, '-infinity'::timestamptz d, '0044-03-15 BC'::date e,
    '{ "n":1, "n":2 }'::json f, E'\ufeff\\\\N\t' g, 'a'::char(3) h, '-1 mon 2 days'::interval i, n
    """
    setup = f"create table t as select {values} from generate_series(1, 5000) n"
    source, copy = new(f"{setup}; create table empty (n int)"), new()
    assert [result.rows for result in move(source.keys(), copy.keys()).migrations] == [0, 5000]
    assert_same(copy, source)


def test_a_table_of_generated_columns_alone_loses_no_rows(new):
    table = "create table t (n int generated always as (1) stored); insert into t default values"
    source, copy = new(table), new()
    move(source.keys(), copy.keys())
    assert "generated" in move(source.keys(), copy.keys(savemode="Overwrite"), fails=True).cause
    assert_same(copy, source)


def test_the_summary_names_what_was_not_carried(new):
    extras = """
    create view seen as select 1; create sequence spare; grant select on zones to public;
    create function f() returns trigger language plpgsql as 'begin return new; end';
    create trigger t before insert on zones for each row execute function f();
    create policy p on zones using (true); create table nothing ();
    """
    source = new(SHOP + extras)
    assert move(source.keys(), new().keys()).notes == [
        "Not carried: 1 function (public.f()).",
        "Not carried: 1 grant (on zones).",
        "Not carried: 1 policy (p on public.zones).",
        "Not carried: 1 sequence (public.spare).",
        "Not carried: 1 table (public.nothing).",
        "Not carried: 1 trigger (t on public.zones).",
        "Not carried: 1 view (public.seen).",
    ]
    assert move(source.keys(tables="ord*"), new().keys()).notes == [
        "Not carried: 1 table constraint (orders_customer_fkey on public.orders)."
    ]


def test_what_a_table_needs_and_cannot_get_is_named(new):
    setup = "create operator === (function = int4eq, leftarg = int, rightarg = int);"
    source, copy = new(f"{SHOP} {setup} alter table zones add check (n === 1)"), new()
    report = move(source.keys(), copy.keys(), fails=True)
    assert "zones_n_check on public.zones cannot be made: operator does not" in report.cause
    assert copy.definitions() == {}
    copy.sql(setup)
    move(source.keys(), copy.keys())
    assert_same(copy, source)


@pytest.mark.parametrize("is_verified", [False, True])
def test_all_tables_are_read_at_one_moment(new, monkeypatch, is_verified):
    source, copy = new(SHOP), new()
    before, relation = source.rows(), PostgresSource.relation

    def after_a_change(*given):
        source.sql("insert into orders (customer) values (1); delete from zones")
        return relation(*given)

    monkeypatch.setattr(PostgresSource, "relation", after_a_change)
    move(source.keys(), copy.keys(), verifymigration=is_verified)
    assert copy.rows() == before != source.rows()


@pytest.mark.parametrize("mode", ["Append", "Overwrite"])
def test_tables_in_a_cycle_fill_existing_ones(new, mode):
    source, copy = new(SHOP), new(SHOP + "truncate orders, customers, zones;" * (mode == "Append"))
    source.sql("update customers set best = 1")
    for database in (source, copy):
        database.sql("comment on constraint customers_best_fkey on customers is 'kept'")
    move(source.keys(), copy.keys(savemode=mode), verifymigration=True)
    assert_same(copy, source)


def test_a_failed_overwrite_changes_no_table(new):
    source, copy = new(SHOP), new(SHOP + "alter table zones add check (n = 1)")
    source.sql("update customers set best = null; insert into zones values (2)")
    before = copy.rows(), copy.definitions()
    report = move(source.keys(), copy.keys(savemode="Overwrite"), fails=True)
    assert "zones_n_check" in report.cause
    assert "No rows were written" in report.cause
    report = move(source.keys(tables=["orders"]), copy.keys(savemode="Overwrite"), fails=True)
    assert "rows of public.customers, which refer to this table" in report.cause
    assert (copy.rows(), copy.definitions()) == before


def test_a_login_that_owns_nothing_overwrites_related_tables(new):
    setup = """
    create table z (id int primary key); create table a (z int references z on delete cascade);
    insert into z values ({0}); insert into a values ({0});
    """
    source, copy = new(setup.format(1)), new(setup.format(2))
    copy.sql(f"create role {copy.name} login password 'pw'; grant all on a, z to {copy.name}")
    move(source.keys(), copy.keys(savemode="Overwrite", login=copy.name, password="pw"))
    assert copy.rows() == source.rows()


def test_the_default_schema_goes_to_currentschema(new):
    extras = "create function one() returns int return 1; create index on zones (n);"
    database = new(f"{SHOP} {extras} alter table zones alter n set default one()")
    before = database.rows()
    move(database.keys(), database.keys(currentschema="archive"))
    database.sql("drop schema public cascade; alter schema archive rename to public")
    assert database.rows() == before
    assert database.definitions({"SCHEMA", "ACL", "COMMENT"}) == new(
        f"{SHOP} {extras} alter table zones alter n set default one()"
    ).definitions({"COMMENT"})


def test_a_sequence_that_lags_in_the_source_moves_past_the_rows(new):
    source, copy = new("create table t (id serial primary key); insert into t values (7)"), new()
    move(source.keys(), copy.keys())
    assert copy.sql("insert into t default values returning id") == [(8,)]


COUNTED = """
create sequence shared; create sequence by_a_program; create sequence down increment -1;
create table t (id serial, code text default 'c' || nextval('shared'),
  n int default nextval('down'));
create table u (id int generated always as identity); create table restarted (id serial);
"""
NEXT = """
with t as (insert into t default values returning *),
  u as (insert into u default values returning *),
  r as (insert into restarted default values returning *)
select *, nextval('by_a_program') from t, u, r
"""


@pytest.mark.parametrize("mode", ["Append", "Overwrite"])
@pytest.mark.parametrize("change", ["", "drop table t", "alter sequence u_id_seq rename to other"])
def test_sequences_that_exist_take_the_source_s_positions(new, mode, change):
    source, copy = (
        new(COUNTED + "alter sequence restarted_id_seq restart 500"),
        new(COUNTED + change),
    )
    source.sql(f"{'insert into t default values; insert into u default values;' * 3}")
    source.sql("delete from t where id > 1; delete from u; select setval('by_a_program', 70)")
    move(source.keys(), copy.keys(savemode=mode))
    assert copy.rows() == source.rows()
    assert copy.sql(NEXT) == source.sql(NEXT) == [(4, "c4", -4, 4, 500, 71)]


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("", "restart 900", 900),
        ("", "increment 2 restart 2", 52),
        ("start 40", "maxvalue 39", 1),
        ("", "maxvalue 39", None),
    ],
)
def test_a_sequence_keeps_its_direction_its_steps_and_its_range(new, theirs, ours, expected):
    setup = "create table t (id serial); alter sequence t_id_seq cache 1 "
    source, copy = new(f"{setup} {theirs}; select setval('t_id_seq', 51)"), new(setup + ours)
    report = move(source.keys(), copy.keys(), fails=not expected)
    assert expected or "ends at 39, and the source's has reached 51" in report.cause
    assert copy.sql("select nextval('t_id_seq')") == [(expected or 1,)]


@pytest.mark.parametrize(
    ("existing", "side"), [("", "source"), (COUNTED, "source"), (COUNTED, "destination")]
)
def test_a_sequence_that_may_not_be_read_or_moved_is_refused(new, existing, side):
    source, copy = new(COUNTED + NEXT), new(existing)
    ends = {"source": source.keys(), "destination": copy.keys()}
    limited = source if side == "source" else copy
    role = limited.name
    limited.sql(f"create role {role} login password 'pw'; grant all on t, u, restarted to {role}")
    ends[side] |= {"login": role, "password": "pw"}
    assert f"Grant the {side}'s login SELECT" in move(**ends, fails=True).cause
    assert not any(copy.rows().values())
    limited.sql(f"grant select, update on all sequences in schema public to {role}")
    move(**ends)
    assert copy.rows() == source.rows()


def test_the_sequence_of_a_table_that_was_not_chosen_stays(new):
    source, copy = new(COUNTED), new(COUNTED)
    source.sql(NEXT)
    move(source.keys(tables="t"), copy.keys())
    assert copy.sql("select nextval('t_id_seq'), nextval('u_id_seq')") == [(2, 1)]


def test_a_chosen_table_shows_the_same_rows_in_the_copy_or_is_refused(new):
    setup = """
    create schema zoo; create table animal (id int); create table bird () inherits (animal);
    create table zoo."Owl" () inherits (bird); create table events (id int) partition by list (id);
    create table zoo.old partition of events default; insert into events values (4);
    insert into animal values (1); insert into bird values (2); insert into zoo."Owl" values (3);
    """
    source, copy = new(setup), new()
    cause = move(source.keys(tables="animal, events"), copy.keys(), fails=True).cause
    assert "left out: public.bird, zoo.Owl. Add them to tables" in cause
    assert copy.rows() == {}
    move(source.keys(tables="animal, events, public.bird, zoo.Owl"), copy.keys())
    shown = "table animal union all table events order by 1"
    assert copy.sql(shown) == source.sql(shown) == [(1,), (2,), (3,), (4,)]


def test_a_run_that_is_killed_while_it_builds_indexes_can_be_run_again(new, tmp_path):
    wait = "create function wait(int) returns int immutable language sql as 'select {}; select 1';"
    wait = wait.format("pg_advisory_xact_lock(1)")
    source, copy = new(SHOP + wait + "create index on zones (wait(n))"), new()
    job = tmp_path / "job.json"
    job.write_bytes(exact_json.encode({"source": source.keys(), "destination": copy.keys()}))
    with copy.server.connect(copy.name) as holder:
        holder.execute("select pg_advisory_lock(1)")
        with subprocess.Popen([sys.executable, "-m", "local_cli", "migrate", job]) as process:
            waiting = "select 1 from pg_locks where locktype = 'advisory' and not granted"
            while not copy.sql(waiting):
                assert process.poll() is None
                time.sleep(0.1)
            process.send_signal(signal.SIGKILL)
    assert copy.rows() == {}
    move(source.keys(), copy.keys())
    assert_same(copy, source)
