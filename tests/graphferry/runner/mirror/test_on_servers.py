"""PostgreSQL is the judge here: a row that was not written keeps its xmin."""

from contextlib import closing
from pathlib import Path

import pytest

from graph_core.dialects.endpoint import Endpoint
from graphferry import GraphferryError
from tests.support.hasura.server import serve
from tests.support.mirroring import effects
from tests.support.v1.sample import fill
from tests.support.v1.server import V1Server

pytestmark = pytest.mark.outside

MODELS = ("vcs_User", "vcs_Commit", "vcs_PullRequest", "tms_Task", "tms_TaskAssignment")
SHOP = """
    create table customer (id int primary key, email text unique, price numeric,
      changed timestamptz not null default now());
    create table sale (region text, number int, customer int references customer on delete set null,
      changed timestamptz not null default now(), primary key (region, number));
    create table tag (name citext primary key);
"""
ROWS = """
    insert into customer select n, 'c' || n || '@example.com', 1.50, '2024-01-01'
      from generate_series(1, 120) n;
    insert into sale select 'r' || n % 3, n, n, '2024-01-01' from generate_series(1, 30) n;
    insert into tag values ('Red'), ('blue');
"""
BY_CURSOR = {"src_config": {"cursor_field": "changed"}}


def test_only_damaged_rows_of_the_reference_graph_are_written(reference, mirror):
    def versions():
        query = " union all ".join(f'select id, xmin::text from "{model}"' for model in MODELS)
        return {(row["id"], row["xmin"]) for row in reference.sql(dst, query)}

    src, dst = reference.graph(rows=500), reference.graph()
    rows, _, _, _ = effects(mirror(src, dst, state=None))
    before = versions()
    assert effects(mirror(src, dst, state=None)) == (0, 0, 0, rows)
    assert versions() == before

    reference.sql(
        dst,
        """update "vcs_User" set origin = 'other' where uid = 'dev1';
        update "tms_Task" set points = points + 1 where uid = 'TASK-1';
        update "vcs_PullRequest" set "authorId" = null where number = 1;
        update "vcs_Commit" set "diffStats" = "diffStats" || '{"x": true}' where sha = md5('1');
        delete from "tms_TaskAssignment" where id = (select min(id) from "tms_TaskAssignment")""",
    )
    damaged = versions()

    assert effects(mirror(src, dst, state=None)) == (1, 4, 0, rows - 5)
    assert len(versions() - damaged) == 5
    reference.assert_equal(src, dst)


@pytest.mark.parametrize("mask", [None, "{vcs_User: {uid: hash}, vcs_Commit: {sha: hash}}"])
def test_changes_and_deletions_reach_the_reference_graph(reference, mirror, caplog, mask):
    src, dst, fresh = reference.graph(rows=500), reference.graph(), reference.graph()
    mirror(src, dst, mask=mask)
    reference.sql(
        src,
        """update "vcs_Commit" set message = 'new', "refreshedAt" = now() where sha = md5('1');
        delete from "vcs_Commit" where sha in (md5('200'), md5('201'));
        insert into "vcs_Commit" ("repositoryId", sha, origin)
          select id, 'new', 'github' from "vcs_Repository" limit 2""",
    )

    report = mirror(src, dst, mask=mask)

    assert (report.totals.read, effects(report)) == (3, (2, 1, 2, 0))
    assert "compares every row" not in caplog.text
    mirror(src, fresh, mask=mask, state=None, mirror=False)
    reference.assert_equal(fresh, dst)


@pytest.fixture
def shops(stack):
    tables = f"create extension if not exists citext; {SHOP}"
    return serve(stack, f"{tables} {ROWS}"), serve(stack, tables)


def test_plain_tables_are_repaired_to_the_digit(shops, mirror):
    def versions():
        tables = ("customer", "sale", "tag")
        return [dst.database.query(f"select xmin::text, ctid::text from {t}") for t in tables]

    src, dst = shops
    mirror(src, dst, state=None)
    before = versions()
    assert effects(mirror(src, dst, state=None)) == (0, 0, 0, 152)
    assert versions() == before

    dst.database.execute("update customer set price = 1.5 where id = 1; delete from tag")
    assert effects(mirror(src, dst, state=None)) == (2, 1, 0, 149)
    assert dst.dump() == src.dump()


@pytest.mark.parametrize("is_file", [False, True])
def test_plain_tables_follow_deletions_and_their_cascades(shops, mirror, caplog, is_file):
    src, dst = shops[0], "shop.db" if is_file else shops[1]
    mirror(src, dst, **BY_CURSOR)
    src.database.execute(
        """delete from customer where id in (50, 100); delete from sale where number = 9;
        insert into customer values (500, 'c50@example.com'); delete from tag where name = 'red'"""
    )

    report = mirror(src, dst, verify=True, **BY_CURSOR)

    assert (report.totals.read, effects(report)) == (2, (1, 0, 4, 1))
    assert "every row of tag, because they have no cursor field" in caplog.text

    src.database.execute("delete from customer where id = 60; insert into customer values (600)")
    assert effects(mirror(src, dst, **BY_CURSOR))[:3] == (1, 0, 1)

    src.database.execute("delete from customer where id in (1, 500)")
    assert effects(mirror(src, dst, verify=True, **BY_CURSOR))[:3] == (0, 1, 2)
    assert "every row of sale, because they still refer to" in caplog.text
    assert "customer" not in caplog.text
    assert is_file or dst.dump() == src.dump()


def test_keys_that_are_older_than_the_state_lose_no_deletion(shops, mirror):
    """As after a kill between the two files' writes, in a run that left the count as it was."""
    src, dst = shops
    options = {"src_config": {"cursor_field": "changed", "lookback_seconds": 0}}
    keys = Path("state.json.keys")
    mirror(src, dst, **options)
    older = keys.read_bytes()
    src.database.execute("delete from customer where id = 60; insert into customer values (600)")
    src.database.execute("select pg_sleep(1)")
    mirror(src, dst, **options)
    keys.write_bytes(older)
    mirror(src, dst, **options)
    src.database.execute("delete from customer where id = 600")

    mirror(src, dst, **options)

    assert dst.dump() == src.dump()


def test_values_that_are_equal_and_not_the_same_are_repaired(stack, mirror):
    table = """create domain price as numeric;
      create table t (id int primary key, f float8, fs real[], p price, ps price[], i interval);"""
    row = (
        "insert into t select n, '-0', '{-0}', 1.50, '{1.50}', '1 day' from generate_series(1, 5) n"
    )
    src, dst = serve(stack, table + row), serve(stack, table + row)
    changes = ("f = 0", "fs = '{0}'", "p = 1.5", "ps = '{1.5}'", "i = '24 hours'")
    for number, change in enumerate(changes, 1):
        dst.database.execute(f"update t set {change} where id = {number}")

    counts = effects(mirror(src, dst, state=None))

    assert dst.dump() == src.dump()
    assert counts == (0, 5, 0, 0)
    assert effects(mirror(src, dst, state=None)) == (0, 0, 0, 5)


@pytest.mark.parametrize("seed", range(2))
def test_ids_that_the_server_sorts_in_its_own_way_lose_no_row(stack, mirror, seed):
    table = 'create table word (id text collate "en-x-icu" primary key, changed timestamptz);'
    words = (
        "select translate(md5(n::text), 'abc', 'Z_é'), '2024-01-01' from generate_series(1, 60) n"
    )
    src, dst = serve(stack, f"{table} insert into word {words}"), serve(stack, table)
    mirror(src, dst, **BY_CURSOR)
    for salt in range(3):
        some = f"select id from word order by md5(id || '{seed} {salt}') limit 2"
        src.database.execute(
            f"delete from word where id in ({some}); insert into word values ('Z{salt}', now())"
        )
        assert effects(mirror(src, dst, **BY_CURSOR))[:3] == (1, 0, 2)
        assert dst.dump() == src.dump()


def test_a_scrambled_value_that_equals_a_changed_rows_original_is_not_cleared(stack, mirror):
    table = "create table home (id int primary key, zip text, changed timestamptz);"
    rows = "insert into home select n, n, '2024-01-01' from generate_series(10, 99) n"
    src, dst = serve(stack, table + rows), serve(stack, table)
    options = {"mask": "home: {zip: scramble}", **BY_CURSOR}
    mirror(src, dst, **options)
    before = dst.rows("home", "id", "zip")
    src.database.execute("update home set changed = now() where id = 42")
    assert mirror(src, dst, **options).totals.read == 1
    assert dst.rows("home", "id", "zip") == before


def test_two_keys_that_the_destination_takes_for_one_fail_every_mirror(stack, mirror):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    rows = f"insert into thing values ('{key}')"
    src = serve(stack, f"create table thing (id text primary key); {rows}, (upper('{key}'))")
    dst = serve(stack, f"create table thing (id uuid primary key); {rows}")
    with pytest.raises(GraphferryError, match="two different keys"):
        mirror(src, dst, state=None)


def test_v1_is_compared_in_full_and_gets_no_revision_for_nothing(stack, new_graph, mirror, caplog):
    server = stack.enter_context(closing(V1Server()))
    first, second = server.graph(), server.graph()
    fill(first)
    between = new_graph(Endpoint.parse(first.endpoint).open().schema)
    for src, dst in ((first, between), (between, second)):
        mirror(src, dst, state=f"{src.name}.json")
        revisions = len(second.revisions)

        report = mirror(src, dst, state=f"{src.name}.json")

        assert effects(report) == (0, 0, 0, report.totals.read)
        assert "cannot count" in caplog.text
        assert "stale rows" not in caplog.text
        assert len(second.revisions) == revisions
    assert revisions
