"""The database decides which keys are equal, and which rows are in one another's way."""

from pathlib import Path

import pytest

from destination_graph.write import plain_tables
from graph_core.dialects.endpoint import Endpoint
from graph_core.errors import GraphferryError
from tests.support.hasura.copying import MASK_KEY, command, copy, counted, mirror
from tests.support.hasura.samples import faros_table
from tests.support.programs import read, write

PEOPLE = """
create table person (email citext primary key, name text);
create table post (id int primary key, author citext references person on delete cascade)
"""
BOB = (
    "insert into person values ('{}@x.example', 'Bob'); insert into post values (1, '{}@x.example')"
)
MEMBERS = """
create table member (id int primary key, email text not null unique check (email like '%@%'));
create table note (id int primary key, member int not null references member on delete cascade);
comment on constraint note_member_fkey on note is 'Whose it is'
"""


@pytest.mark.parametrize("run", [copy, mirror])
def test_a_key_that_differs_in_case_stays_as_the_source_spells_it(pair, run):
    source, target = pair(PEOPLE, BOB.format("bob", "BOB"), BOB.format("Bob", "Bob"))
    run(source, target)
    assert target.dump() == source.dump() != {}


@pytest.mark.parametrize(
    ("kind", "given", "stored"),
    [("uuid", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
     ("char(4)", "ab", "ab  "), ("inet", "10.0.0.1/32", "10.0.0.1")],
)  # fmt: skip
def test_a_mirror_keeps_a_row_whose_key_the_destination_respells(hasura, kind, given, stored):
    source = hasura(f"create table t (id text primary key); insert into t values ('{given}')")
    mirror(source, target := hasura(f"create table t (id {kind} primary key)"))
    assert target.rows("t", "id") == [(stored,)]


@pytest.mark.parametrize("batch", [1, 2])
def test_two_keys_that_the_destination_takes_for_one_stop_the_run(hasura, new_graph, batch):
    source = hasura(PEOPLE.replace("citext", "text")).seed(person=[{"email": e} for e in "bB"])
    target = hasura(PEOPLE)
    for destination in target, new_graph(Endpoint.parse(target.endpoint).open().schema):
        with pytest.raises(GraphferryError, match=r"two different keys one id|conflicts with a"):
            copy(source, destination, batch=batch)


def test_masks_subsets_and_backups_join_as_the_database_does(pair):
    source, target = pair(PEOPLE, BOB.format("Bob", "BOB"))
    command("copy", source, "backup.db")
    source.database.execute("update person set email = 'bob@x.example'")
    command("copy", source, "backup.db")
    Path("subset.yaml").write_text("post: {}")
    command("copy", "backup.db", target, "--subset", "subset.yaml", "--verify")
    assert target.dump() == source.dump()

    mirror(source, target, mask="person: {email: email}", mask_key=MASK_KEY)
    [(email,)] = target.rows("person", "email")
    assert (email.endswith("@masked.example"), target.rows("post", "author")) == (True, [(email,)])


def test_letters_that_the_database_tells_apart_stay_apart_in_a_backup(pair):
    source, target = pair(PEOPLE, "insert into person values ('é'), ('É')", locale="C")
    command("copy", source, "backup.db")
    command("copy", "backup.db", target)
    assert target.rows("person", "email") == [("É",), ("é",)]


@pytest.mark.parametrize("has_notes", [False, True])
def test_a_row_that_was_made_again_takes_the_place_of_its_old_self(pair, has_notes):
    rows = "insert into member values (1, 'a@'), ({0}, 'b@')"
    rows += "; insert into note values (1, {0}), (2, 1)" * has_notes
    source, target = pair(MEMBERS, rows.format(3), rows.format(2))
    before = target.dump()
    assert "add --mirror" in command("copy", source, target, expect=1)
    assert "limit is 0" in command("copy", source, target, "--mirror", "--max-delete", 0, expect=1)
    assert target.dump() == before
    assert "1 deleted" in command("copy", source, target, "--mirror", "--verify")
    assert target.dump() == source.dump()


def test_rows_that_swap_a_unique_value_keep_their_children_and_their_other_columns(pair):
    rows = (
        "insert into member values (1, '{}@'), (2, '{}@'); insert into note values (1, 1), (2, 2)"
    )
    source, target = pair(MEMBERS, rows.format("a", "b"), rows.format("b", "a"))
    target.database.execute("alter table member add own text; update member set own = id")
    target.reload()
    assert counted(copy(source, target, reading={"models_filter": ["member"]}), "written") == 2
    assert target.rows("member", "email", "own") == [("a@", "1"), ("b@", "2")]
    assert target.rows("note") == source.rows("note")
    assert target.database.query(
        "select confdeltype, obj_description(oid) from pg_constraint where contype = 'f'"
    ) == [("c", "Whose it is")]


def test_a_long_shift_of_unique_values_takes_few_requests(pair, monkeypatch):
    rows = "insert into member select n, (n + {}) || '@' from generate_series(1, 2000) n"
    source, target = pair(MEMBERS, rows.format(1), rows.format(0))
    copy(source, target)
    assert target.dump() == source.dump()
    assert len(target.requests) < 300

    monkeypatch.setattr(plain_tables, "MAX_ROWS_TOGETHER", 3)
    source.database.execute("update member set email = '#' || email where id <= 4")
    source.database.execute("update member set email = (6 - id) || '@' where id <= 4")
    with pytest.raises(GraphferryError, match="They are more than 3"):
        copy(source, target)


def test_a_changed_value_does_not_cascade_into_rows_that_were_copied_before(pair):
    tables = """create table code (id int primary key, name text not null unique);
        create table used (id int primary key,
          name text references code (name) on update cascade)"""
    rows = "insert into code values (1, '{}'), (2, '{}'); insert into used values (1, 'b')"
    source, target = pair(tables, rows.format("b", "c"), rows.format("a", "b"))
    copy(source, target, batch=1)
    assert target.dump() == source.dump()


def test_a_deferrable_key_takes_rows(pair):
    source, target = pair("create table t (id int primary key deferrable, n int)")
    for n in 1, 2:
        source.database.execute(f"delete from t; insert into t values (1, {n})")
        copy(source, target)
        assert target.rows("t") == [{"id": 1, "n": n}]


def test_a_stale_chain_goes_in_requests_that_grow_no_faster_than_it(pair):
    table = "create table link (id int primary key, previous int not null references link)"
    chain = "insert into link select n, greatest(n - 1, 1) from generate_series(1, 3000) n"
    source, target = pair(
        f"{table}; create index on link (previous)", "insert into link values (1, 1)", chain
    )
    mirror(source, target, max_delete=3000)
    assert target.dump() == source.dump()
    assert len(target.requests) < 50


def test_a_mirror_removes_rows_that_need_each_other(pair):
    tables = """create table shop (id int primary key, boss int not null);
        create table staff (id int primary key,
          shop int not null references shop on delete restrict);
        alter table shop add foreign key (boss) references staff"""
    rows = "with one as (insert into shop values (1, 7)) insert into staff values (7, 1)"
    source, target = pair(tables, "", rows)
    mirror(source, target)
    assert target.dump() == {}


def test_a_stale_key_with_a_tab_is_not_taken_for_another(pair, new_graph):
    rows = "insert into tag values ('atb')"
    source, target = pair("create table tag (name text primary key)", rows, rf"{rows}, (E'a\tb')")
    assert read(target, subset=r'tag: {name: {_in: ["a\tb"]}}').records == [
        {"tag": {"name": "a\tb"}}
    ]
    assert read(target, subset=r'tag: {name: {_nin: ["a\tb"]}}').records == [
        {"tag": {"name": "atb"}}
    ]
    mirror(source, target)
    assert target.rows("tag", "name") == [("atb",)]


def test_rows_are_found_by_a_json_key_and_by_one_with_a_tab(hasura):
    tools = faros_table("vcs_Tool", "uid, (tool)::text", uid="text", tool="jsonb", note="text")
    rows = [{"uid": "a\tb", "tool": tool} for tool in ({"category": "A", "detail": "b"}, "1", 1)]
    target = hasura([tools])
    for note in "first", "second":
        write(target, {"vcs_Tool": [row | {"note": note} for row in rows]})
    assert target.rows("vcs_Tool", "note") == [("second",)] * 3


def test_a_row_is_not_replaced_while_a_key_that_is_not_valid_refers_to_it(pair):
    tables = """create table m (id int primary key, email text unique); create table o (m int);
        alter table o add foreign key (m) references m on delete cascade not valid"""
    old = "insert into m values (2, 'a'); insert into o values (2)"
    source, target = pair(tables, "insert into m values (3, 'a')", old, settings={"o": None})
    before = target.dump()
    with pytest.raises(GraphferryError, match="violates foreign key"):
        mirror(source, target)
    assert target.dump() == before


def test_a_swap_touches_only_the_rows_that_differ_whatever_the_columns_are_called(pair):
    tables = """create table going (id int primary key, n int unique, stored bool, sent int,
        "it's %s {0}" int default 7); create table held (id int primary key references going)"""
    rows = "insert into going values (1, {}), (2, {}), (3, 3); insert into held values (1)"
    named = {"going": {"configuration": {"custom_column_names": {"it's %s {0}": "odd"}}}}
    source, target = pair(tables, rows.format(1, 2), rows.format(2, 1), settings=named)
    version = "select xmin::text from going where id = 3"
    before = target.database.query(version)
    mirror(source, target)
    assert (target.dump(), target.database.query(version)) == (source.dump(), before)


def test_a_unique_index_on_required_columns_serves_as_the_key(pair):
    tables = """create table "_AToB" ("A" int not null, "B" int not null, c int);
        create unique index on "_AToB" ("A", "B") include (c);
        create unique index a on "_AToB" ("A") where "A" < 0"""
    source, target = pair(tables, 'insert into "_AToB" values (1, 1), (1, 2)')
    copy(source, target, page_size=1)
    assert target.dump() == source.dump() != {}


def test_a_row_whose_parent_no_copy_can_bring_prevents_a_mirrors_deletions(pair):
    tables = "create table u (id int primary key); create table p (id int primary key references u)"
    rows = "insert into u values ({0}); insert into p values ({0})"
    source, target = pair(tables, rows.format(1), rows.format(2), settings={"u": None})
    with pytest.raises(GraphferryError, match="violates foreign key"):
        mirror(source, target)
    assert target.rows("p", "id") == [(2,)]


@pytest.mark.parametrize("swaps", [False, True])
def test_a_mirror_keeps_a_row_that_is_respelled_only_after_a_stale_one_has_gone(pair, swaps):
    tables = """create table person (name citext primary key, desk int unique);
        create table post (id int primary key, author citext references person);
        create table seat (id int primary key, n int unique)"""
    rows = "insert into post values (1, 'bob'); insert into seat values (1, {}), (2, {})"
    source, target = pair(
        tables,
        f"insert into person values ('bob', 1); {rows.format(1, 2)}",
        f"insert into person values ('Bob', 2), ('old', 1); {rows.format(1 + swaps, 2 - swaps)}",
    )
    assert counted(mirror(source, target), "deleted") == 1
    assert target.dump() == source.dump()


def test_swaps_and_stale_circles_in_two_sources_each_go_to_their_own(pair):
    def twice(sql):
        return ";".join(sql.replace("TABLE", name) for name in ("here", "there"))

    source, target = pair(
        twice("create table TABLE (id int primary key, n int unique, to_id int references TABLE)"),
        twice("insert into TABLE values (1, 1, null), (2, 2, null)"),
        twice("insert into TABLE values (1, 2, null), (2, 1, null), (3, 3, 4), (4, 4, 3)"),
        settings={"there": {"source": "other"}},
    )
    mirror(source, target)
    assert target.dump() == source.dump()
