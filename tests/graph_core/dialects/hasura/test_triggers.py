"""A copy reproduces rows. It does not replay the application."""

import pytest

from graph_core.errors import ConfigError, GraphferryError
from tests.support.hasura.copying import command, copy, mirror
from tests.support.hasura.samples import COMMUNITY
from tests.support.programs import write

BASKETS = """
create table basket (id int primary key, total int not null);
create table item (id int primary key, basket int not null references basket);
create function count_item() returns trigger language plpgsql
  as 'begin update basket set total = total + 1 where id = new.basket; return null; end';
create trigger counted after insert on item for each row execute function count_item()
"""
TWO_ITEMS = "insert into basket values (1, 0); insert into item values (1, 1), (2, 1)"
STAMPED = """
create table post (id int primary key, title text, updated_at timestamptz);
create function stamp() returns trigger language plpgsql
  as 'begin new.updated_at = now(); return new; end';
create trigger set_updated_at before update on post for each row execute function stamp()
"""
WELCOME = {"event_triggers": [{"name": "welcome"}]}


def test_a_total_is_not_counted_twice_and_the_trigger_stays_on(pair):
    source, target = pair(BASKETS, TWO_ITEMS)
    copy(source, target)
    assert target.rows("basket", "total") == [(2,)]
    target.database.execute("insert into item values (3, 1)")
    assert target.rows("basket", "total") == [(3,)]


def test_a_failed_write_leaves_the_trigger_on_and_foreign_keys_hold(hasura):
    target = hasura(f"{BASKETS}; insert into basket values (1, 0)")
    with pytest.raises(GraphferryError, match=r'refers to basket \{"id":9\}'):
        write(target, {"item": {"id": 1, "basket": 9}})
    target.database.execute("insert into item values (3, 1)")
    assert target.rows("basket", "total") == [(1,)]


def test_no_webhook_hears_of_a_copy_unless_that_is_asked_for(pair):
    table, rows = 'create table "user" (id int primary key, name text)', 'insert into "user" values'
    source, target = pair(
        table,
        f"{rows} (1, 'a'), (2, 'b')",
        f"{rows} (2, 'old'), (3, 'c')",
        settings={"user": WELCOME},
    )
    mirror(source, target)
    assert (target.rows("user"), target.events()) == (source.rows("user"), [])
    source.database.execute(f"{rows} (4, 'd')")
    command("copy", source, target, "--fire-triggers")
    assert target.events() == [("welcome", "INSERT")]


def test_nor_does_one_on_a_faros_model(hasura):
    target = hasura(
        COMMUNITY,
        settings={"vcs_User": WELCOME, "vcs_Follow": {"event_triggers": [{"name": "followed"}]}},
    )
    ann, bob = ({"source": "Git", "uid": name} for name in ("ann", "bob"))
    follow = {"user": ann, "followedUser": bob}
    write(
        target,
        {"vcs_Follow": follow},
        {"vcs_User": ann},
        {"vcs_Follow__Deletion": {"where": follow}},
    )
    assert (len(target.rows("vcs_User")), target.rows("vcs_Follow"), target.events()) == (2, [], [])


def test_a_role_that_cannot_turn_triggers_off_is_refused_before_the_first_write(pair):
    source, target = pair(BASKETS, TWO_ITEMS)
    target.database.as_superuser("alter table item owner to postgres; grant all on item to hasura")
    said = command("copy", source, target, expect=1)
    assert "counted on item" in said
    assert "--fire-triggers" in said
    with pytest.raises(ConfigError, match="counted on item"):
        write(target, {"item": {"id": 1, "basket": 1}})
    assert target.dump() == {}
    command("copy", source, target, "--models", "basket")
    command("copy", source, target, "--fire-triggers")
    assert target.rows("basket", "total") == [(4,)]


def test_the_usual_updated_at_trigger_needs_no_flag(pair):
    source, target = pair(STAMPED, "insert into post values (1, 'a', '2020-01-01')")
    copy(source, target)
    source.database.execute("update post set title = 'b'")
    copy(source, target)
    assert target.dump() == source.dump()


def test_a_trigger_that_fires_does_so_for_changed_rows_only_and_must_not_alter_them(pair):
    source, target = pair(STAMPED, "insert into post values (1, 'a', '2020-01-01')")
    for _ in range(2):
        copy(source, target, fire_triggers=True)
    assert target.dump() == source.dump()
    source.database.execute("update post set title = 'b'")
    with pytest.raises(GraphferryError, match=r"\(set_updated_at\).* change post.updated_at"):
        copy(source, target, fire_triggers=True)
    copy(source, target, fire_triggers=True, exclude_fields_map={"post": ["updated_at"]})
    assert target.rows("post", "title") == [("b",)]


def test_a_row_that_a_trigger_swallows_is_missed(hasura):
    target = hasura(STAMPED.replace("return new", "return null").replace("update on", "insert on"))
    with pytest.raises(GraphferryError, match=r"dropped it.*set_updated_at"):
        write(target, {"post": {"id": 1, "title": "a"}}, fire_triggers=True)


def test_a_swap_is_not_shown_to_triggers_as_deletions(pair):
    rows = "insert into t values (1, {}), (2, {})"
    table = "create table t (id int primary key, n int unique)"
    source, target = pair(table, rows.format(1, 2), rows.format(2, 1), settings={"t": WELCOME})
    with pytest.raises(GraphferryError, match="Leave out --fire-triggers"):
        copy(source, target, fire_triggers=True)
    assert target.events() == []
