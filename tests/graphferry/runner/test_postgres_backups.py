"""Backups of a database that changes, judged by restoring them to PostgreSQL."""

import pytest

from tests.support.graphs import Graph
from tests.support.hasura.server import serve
from tests.support.hasura.tables import track
from tests.support.programs import graphferry

pytestmark = pytest.mark.outside


@pytest.fixture
def database(stack):
    return lambda sql: serve(stack, sql, secret=None)


def test_every_night_s_backup_restores_as_the_schema_changes(database):
    monday = """
        create table address (id int primary key, zip int, fax text);
        create table legacy (id int primary key);
    """
    tuesday = """
        alter table address alter zip type text, drop fax, add city text;
        drop table legacy;
        create table shop (id int primary key, address int not null references address);
    """
    source = database(
        f"{monday} insert into address values (1, 10001, 'x'); insert into legacy values (1)"
    )
    nightly = ["copy", source.address, "backup.db", "--state", "state.json", "--verify"]
    graphferry(*nightly)

    source.database.execute(
        f"{tuesday} insert into address values (2, '00501'); insert into shop values (1, 2)"
    )
    source.entries = track(list(source.database.tables.values()))
    source.reload()
    assert "schema for address, legacy, shop" in graphferry(*nightly).stderr
    assert "schema" not in graphferry(*nightly).stderr

    target = database(monday + tuesday)
    graphferry("copy", "backup.db", target.address)
    assert target.dump() == source.dump()
    assert target.rows("address", "zip") == [("10001",), ("00501",)]


def test_a_parent_and_child_that_are_added_during_a_backup_restore(database, proxy_to):
    tables = """
        create table basket (id int primary key);
        create table item (id int primary key, basket bigint not null references basket);
    """
    source = database(f"{tables} insert into basket values (1); insert into item values (1, 1)")

    def add(request):
        source.seed(basket=[{"id": 2}], item=[{"id": 2, "basket": 2}])
        return request.forward()

    proxy = proxy_to(Graph(source.url, "hasura"))
    proxy.on(r"(?s)item\(.*_ferrySize", add, times=1)
    graphferry("copy", f"hasura+{proxy.graph.url}", "backup.db", "--jobs", 2)

    target = database(tables)
    graphferry("copy", "backup.db", target.address)
    assert target.rows("item", "id", "basket") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("index", ["email", "lower(email)"])
def test_a_backup_that_holds_a_unique_value_twice_fails(database, index):
    tables = f"create table m (id int primary key, email text); create unique index on m ({index})"
    source = database(f"{tables}; insert into m values (1, null), (2, 'a'), (4, null)")
    graphferry("copy", source.address, "backup.db")
    source.database.execute("update m set id = 3 where id = 2")
    assert "the same email" in graphferry("copy", source.address, "backup.db", expect=1).stderr
    graphferry("copy", source.address, "backup.db", "--mirror")
    graphferry("copy", "backup.db", (target := database(tables)).address)
    assert target.dump() == source.dump()
